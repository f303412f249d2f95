import inspect
import shutil
import wave

import numpy as np
import pytest

import emotune
from emotune.audio.decode import decode
from emotune.methods.catalog import METHODS
from emotune.records.errors import CorpusError, OptionError
from emotune.report.adaptation import adaptation_document
from tests.test_adaptation import table

UNCACHED = emotune.Runtime(cache=False)
FOUR = ("anger", "happiness", "neutral", "sadness")


@pytest.fixture(scope="module")
def target(examples):
    return emotune.corpus(examples / "labels.csv")


def test_a_clip_scores_the_same_alone_and_in_any_batch_and_order(adapted, target):
    clips = target.clips[:9]
    together = adapted.predict(clips, runtime=UNCACHED)
    assert adapted.predict(clips[::-1], runtime=UNCACHED)[::-1] == together
    assert [adapted.predict(clip, runtime=UNCACHED)[0] for clip in clips[:3]] == together[:3]
    assert adapted.predict(target)[:9] == together


def test_a_clip_scores_the_same_from_a_file_and_from_arrays(adapted, target, tmp_path):
    pcm = (decode(target.clips[0]) * 30_000).astype(np.int16)
    with wave.open(str(tmp_path / "clip.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(pcm.tobytes())
    found = adapted.predict([tmp_path / "clip.wav", pcm, pcm / 32768, (pcm, 16_000)], rate=16_000)
    assert found[0].status == "ok"
    assert all(each.probabilities == found[0].probabilities for each in found)


def test_silence_tones_and_noise_get_no_emotion():
    time = np.arange(48_000) / 16_000
    sounds = [0 * time, np.sin(2 * np.pi * 440 * time), np.random.default_rng(0).normal(0, 0.1, len(time)), time[:0]]
    for found in emotune.load().predict(sounds, rate=16_000):
        assert (found.status, found.label, found.confidence) == ("no_speech", None, None)


def test_one_bad_file_costs_only_its_own_row(adapted, target, tmp_path):
    shutil.copy(target.clips[0].path, tmp_path / "a.opus")
    (tmp_path / "b.wav").write_text("not audio")
    found = adapted.predict([tmp_path, tmp_path / "missing.wav"])
    assert [each.status for each in found] == ["ok", "error", "error"]
    assert "missing.wav" in found[2].error


def test_classes_limit_the_choice_and_sets_reach_their_coverage(target):
    found = emotune.load().predict(target.clips[:6], classes="Angry, sad,joy", coverage=0.8)
    for each in found:
        assert list(each.probabilities) == ["anger", "happiness", "sadness"]
        inside = [each.probabilities[name] for name in each.label_set]
        assert sum(inside) >= 0.8 > sum(inside[:-1])
    with pytest.raises(OptionError, match="does not know smug"):
        emotune.load().predict(target, classes="anger,smug")


def test_adapting_gives_a_new_model_that_inherits_the_terms(adapted):
    assert adapted.classes == emotune.load().classes
    assert len(emotune.load().classes) == 6
    assert "ODbL 1.0" in adapted.info()["terms"]
    before, after = adapted.summary.estimates
    assert (before.setting, after.setting, len(after.truth)) == ("before", "after", 32)


def test_the_users_own_classes_work_from_arrays(target):
    clips = [clip for clip in target.clips if clip.label in ("anger", "sadness")]
    names = ["Keen" if clip.label == "anger" else "tired" for clip in clips]
    arrays = [decode(clip) for clip in clips]
    model = emotune.load().adapt(arrays, rate=16_000, labels=names[:10] + [None] * (len(clips) - 10))
    assert model.classes == ("keen", "tired")
    found = model.predict(arrays[10:], rate=16_000)
    assert np.mean([each.label == name.lower() for each, name in zip(found, names[10:], strict=True)]) > 0.8


def test_a_class_that_nothing_can_teach_is_refused(target):
    with pytest.raises(CorpusError, match="does not know smug, and no clip has that label"):
        emotune.load().adapt(target, classes="anger,smug")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_adapts_saves_and_loads(method, tmp_path):
    """The target is displaced, and the clips that are scored give no label."""
    if "networks" in METHODS[method]:
        pytest.importorskip("torch")
    target = table(2, 120, labelled=0.3, shift=1, voices=0.3)
    model = emotune.adapt(target, source=table(1, 120, voices=0.3), method=method)
    model.save(tmp_path / "model")
    found = emotune.load(tmp_path / "model").predict(target)
    assert found == model.predict(target)
    assert np.mean([each.label == FOUR[row % 4] for row, each in enumerate(found) if not target.clips[row].label]) > 0.6
    assert model.card.terms == ()


def test_a_feature_table_serves_for_audio_and_is_never_confused_with_it(target, tmp_path):
    emotune.extract_features(target, "prosody204").save(tmp_path / "table.parquet")
    model = emotune.train(tmp_path / "table.parquet")
    assert {each.status for each in model.predict(tmp_path / "table.parquet")} == {"ok"}
    with pytest.raises(CorpusError, match="is audio, but the model reads a table"):
        model.predict(target)
    with pytest.raises(CorpusError, match="is a feature table"):
        emotune.train(target, features="prosody204").predict(tmp_path / "table.parquet")


def test_a_tables_columns_are_matched_by_name_and_a_gap_costs_its_row(tmp_path):
    (tmp_path / "a.csv").write_text(
        "label,x,y\n" + "".join(f"{'ab'[n % 2]},{n % 2 + n / 50},{n}.5\n" for n in range(20))
    )
    (tmp_path / "b.csv").write_text("label,y,x\n,3.5,0.1\n,3.5,1.3\n,,1.3\n")
    found = emotune.train(tmp_path / "a.csv").predict(tmp_path / "b.csv")
    assert [each.label or each.status for each in found] == ["a", "b", "error"]


def test_every_public_name_can_be_imported():
    assert [getattr(emotune, name).__name__ for name in emotune.__all__] == emotune.__all__


def test_a_folders_timeline_has_the_speaker_that_was_given(examples, tmp_path):
    shutil.copy(examples / "clips/001.opus", tmp_path)
    assert {segment.speaker for segment in emotune.load().timeline(tmp_path, speaker="ann")} == {"ann"}


def test_tools_can_read_the_signature_of_everything_public():
    """Python evaluates annotations for this, and many name what is imported only for type checkers."""
    public = [getattr(emotune, name) for name in emotune.__all__] + [adaptation_document]
    methods = [method for each in public if inspect.isclass(each) for _, method in inspect.getmembers(each)]
    signatures = {each: inspect.signature(each) for each in public + methods if inspect.isfunction(each)}
    assert "turns" in signatures[emotune.Recognizer.timeline].parameters
