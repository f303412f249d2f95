"""Continuous targets, from training to a timeline."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emotune
from emotune.records.errors import CorpusError, OptionError
from tests.test_adaptation import table
from tests.test_comparison import read, save
from tests.test_recordings import run

AROUSAL = {"anger": 0.9, "happiness": 0.7, "neutral": 0.3, "sadness": 0.1}
VALENCE = {"anger": -2.0, "happiness": 3.0, "neutral": 0.0, "sadness": -1.5}


def rated(seed, count=240, share=1.0, scale=lambda value: value):
    whole = table(seed, count, voices=0.2)
    return whole.with_clips(
        clip._replace(
            label=None,
            ratings=(("arousal", scale(AROUSAL[clip.label])), ("valence", VALENCE[clip.label])) * (n < share * count),
        )
        for n, clip in enumerate(whole.clips)
    )


def values(whole, name="arousal"):
    return np.array([dict(clip.ratings)[name] for clip in whole.clips])


def said(model, whole, name="arousal"):
    return np.array([each.ratings[name] for each in model.predict(whole)])


def concordance(x, y):
    """Lin (1989), as the correlation times the bias correction factor."""
    scale, location = x.std() / y.std(), (x.mean() - y.mean()) / np.sqrt(x.std() * y.std())
    return np.corrcoef(x, y)[0, 1] * 2 / (scale + 1 / scale + location**2)


@pytest.fixture(scope="module")
def model():
    return emotune.train(rated(0), ratings="arousal,valence")


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_rating_is_learnt_on_its_own_scale_and_survives_saving(model):
    new = rated(1)
    model.save("ratings.emotune")
    for name in ("arousal", "valence"):
        assert concordance(values(new, name), said(model, new, name)) > 0.8
        assert np.allclose(said(emotune.load("ratings.emotune"), new, name), said(model, new, name), atol=0.01)


def test_the_score_is_lins_coefficient_of_the_saved_predictions():
    whole = rated(1)
    save("rated.csv", whole, Arousal=values(whole))
    result = json.loads(run("evaluate rated.csv --ratings arousal -o clips.csv --json").stdout)
    predicted = np.array([float(row["predicted_arousal"]) for row in read(Path("clips.csv").read_text())])
    assert result["ccc"] == pytest.approx(concordance(values(whole), predicted), abs=1e-3)
    assert result["ccc_interval"][0] < result["ccc"] < result["ccc_interval"][1]


def test_a_few_ratings_move_the_model_to_their_scale_and_a_later_adaptation_keeps_them(model):
    def scale(value):
        return 1 + 8 * value

    new, adapted = rated(2, scale=scale), model.adapt(rated(3, share=0.1, scale=scale))
    assert concordance(values(new), said(model, new)) < 0.1 < 0.8 < concordance(values(new), said(adapted, new))
    adapted.save("adapted.emotune")
    again = emotune.load("adapted.emotune").adapt(rated(4, share=0.004, scale=scale))
    assert concordance(values(new), said(again, new)) > 0.8


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_random_ratings_never_score(seed):
    whole, random = table(seed, 160), np.random.default_rng(seed)
    whole = whole.with_clips(clip._replace(ratings=(("arousal", random.random()),)) for clip in whole.clips)
    assert abs(emotune.evaluate(whole, ratings="arousal").ccc) < 0.3
    own = emotune.train(whole, ratings="arousal")
    assert not own.evaluate(whole).held_out
    assert not [step for step in own.adapt(whole).summary.steps if "Held-out" in step]


def test_fractions_never_become_classes_and_a_bad_rating_is_named():
    whole = rated(1, 40)
    save("rated.csv", whole, label=np.linspace(0, 1, 40).round(2))
    with pytest.raises(CorpusError, match="--ratings"):
        emotune.train("rated.csv")
    assert emotune.train("rated.csv", ratings="label").info()["ratings"] == ["label"]
    save("rated.csv", whole, arousal=[0.5] * 39 + ["high"])
    with pytest.raises(CorpusError, match=r"41.*'high'"):
        emotune.train("rated.csv", ratings="arousal")
    with pytest.raises(CorpusError, match="0 clips with a rating of 'valence'"):
        emotune.train("rated.csv", ratings="valence")
    with pytest.raises(OptionError, match="--classes"):
        emotune.train(whole, ratings="arousal", classes="a,b")


def test_ratings_of_audio_are_predicted_followed_over_time_and_summarised(examples):
    with open("rated.csv", "w", newline="") as file:
        clips = emotune.corpus(examples / "labels.csv").clips
        csv.writer(file).writerows(
            [["path", "arousal"], *([clip.path, AROUSAL[clip.label]] for clip in clips if clip.label)]
        )
    run("train rated.csv --ratings arousal -o arousal.emotune")
    rows = read(run("predict rated.csv --model arousal.emotune --format csv").stdout)
    assert concordance(*np.array([[row["arousal"], row["predicted_arousal"]] for row in rows], float).T) > 0.9
    call = f"{examples / 'call.opus'} --model arousal.emotune"
    segments = read(run(f"timeline {call} --format csv --plot timeline.svg").stdout)
    assert len({row["predicted_arousal"] for row in segments}) > 3
    assert all(0.1 <= float(row["predicted_arousal"]) <= 0.9 for row in segments)
    assert "arousal" in Path("timeline.svg").read_text()
    with pytest.raises(OptionError, match="gives ratings"):
        run(f"timeline {call} -o call.TextGrid")
    assert any("arousal" in name for name in read(run(f"summary {call} --format csv").stdout)[0])


def test_ratings_are_scored_on_the_test_split_and_a_rating_that_it_lacks_is_left_out():
    whole, splits = rated(1, 120), ["train"] * 60 + ["dev"] * 30 + ["test"] * 30
    clips = [
        clip._replace(fold=split, ratings=clip.ratings[split == "test" :])
        for clip, split in zip(whole.clips, splits, strict=True)
    ]
    result = emotune.evaluate(whole.with_clips(clips), ratings="arousal,valence")
    assert [(score.rating, score.clips) for score in result.scores] == [("valence", 30)]
    assert [score.rating for score in result.other_splits["dev"]] == ["arousal", "valence"]
    predicted = np.array([row["predicted_valence"] for row in result.rows])
    assert result.ccc == pytest.approx(concordance(values(whole, "valence")[90:], predicted), abs=1e-3)


def test_options_that_ratings_cannot_follow_are_refused(examples):
    clips = [clip._replace(ratings=(("arousal", 1.0),)) for clip in emotune.corpus(examples / "labels.csv").clips]
    with pytest.raises(OptionError, match="2 feature sets"):
        emotune.evaluate(clips, ratings="arousal", features="prosody204,emobase988")
    with pytest.raises(OptionError, match="gives classes, not ratings"):
        emotune.evaluate(clips, ratings="arousal", model=emotune.load())
