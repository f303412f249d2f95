"""Data frames, datasets, Parquet with audio and tensors as inputs, and results as data frames."""

from pathlib import Path

import datasets
import numpy as np
import pandas
import pytest
import torch

import emotune
from emotune.audio.decode import decode


@pytest.fixture(scope="module")
def frame(examples):
    read = pandas.read_csv(examples / "labels.csv").dropna()[:12].reset_index(drop=True)
    return read.assign(path=[examples / path for path in read.path], take=range(12))


@pytest.fixture(scope="module")
def expected(frame):
    return emotune.load().predict(list(frame.path))


def same(found, expected):
    return np.allclose(*([list(each.probabilities.values()) for each in made] for made in (found, expected)), atol=0.03)


def test_a_data_frame_is_a_manifest_and_predictions_come_back_as_one(frame, expected):
    found = emotune.to_frame(emotune.load().predict(frame.rename(columns={"label": "Emotion"})))
    assert list(found.label) == [each.label for each in expected]
    assert list(found.speaker) == list(frame.speaker) and list(found["take"].astype(int)) == list(range(12))
    assert found.p_anger.dtype == float
    indexed = emotune.corpus(
        frame.assign(path=frame.path.map(str), label=frame.label.where(frame["take"] > 0)).set_index("path")
    )
    assert [clip.label for clip in indexed.clips] == [None, *frame.label[1:]]
    assert [Path(path).resolve() for path in emotune.to_frame(indexed).path] == [path.resolve() for path in frame.path]


def test_a_dataset_and_its_parquet_file_hold_their_audio_and_class_names(frame, expected, tmp_path):
    names = sorted(set(frame.label))
    columns = {
        "audio": [{"bytes": Path(path).read_bytes(), "path": "same.opus"} for path in frame.path],
        "label": [names.index(name) for name in frame.label],
    }
    kinds = {"audio": datasets.Audio(), "label": datasets.ClassLabel(names=names)}
    dataset = datasets.Dataset.from_dict(columns).cast(datasets.Features(kinds))
    dataset.to_parquet(tmp_path / "clips.parquet")
    for given in (dataset, tmp_path / "clips.parquet", pandas.read_parquet(tmp_path / "clips.parquet")[["audio"]]):
        assert same(emotune.load().predict(given), expected)
    for given in (dataset, tmp_path / "clips.parquet"):
        assert [clip.label for clip in emotune.corpus(given).clips] == list(frame.label)
    assert same(emotune.load().predict(dataset.select([5, 2])), [expected[5], expected[2]])


def test_samples_in_a_dataset_or_a_tensor(frame, expected):
    samples = decode(emotune.corpus(frame).clips[0])
    dataset = datasets.Dataset.from_dict({"audio": [{"array": samples, "sampling_rate": 16000}]})
    tensor = torch.tensor(samples, requires_grad=True)
    assert same(emotune.load().predict([dataset, (tensor, 16000), (tensor[None], 16000)]), expected[:1] * 3)
    assert emotune.load().predict(tensor.bfloat16(), rate=16000)[0].status == "ok"


def test_other_results_become_data_frames(frame, examples):
    assert emotune.to_frame(emotune.extract_features(frame, features="prosody204")).select_dtypes(float).shape[1] >= 204
    assert len(emotune.to_frame(emotune.load().evaluate(frame))) == 12
    segments = emotune.to_frame(emotune.load().timeline(examples / "call.opus"))
    assert (segments.end > segments.start).all() and len(segments) > 3
