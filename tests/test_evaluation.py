import json

import numpy as np
import pytest

import emotune
from emotune.audio.decode import decode
from emotune.records.errors import CorpusError, OptionError

FOUR = "anger,happiness,neutral,sadness"


@pytest.fixture(scope="module")
def target(examples):
    return emotune.corpus(examples / "labels.csv")


def of_speakers(corpus, *speakers):
    return corpus.with_clips(clip for clip in corpus.clips if clip.speaker in speakers)


def test_methods_are_compared_on_the_same_folds(target):
    result = emotune.evaluate(target, method="ridge,svm", features="prosody204")
    found = json.loads(json.dumps(result.as_dict(), allow_nan=False))
    assert "keep speakers apart" in found["protocol"]
    assert [score["setting"] for score in found["scores"]] == ["alone", "enrolled", "alone"]
    assert np.sum(found["confusion"]) == found["clips"] == 32
    assert found["comparisons"][0]["uar_difference"] == pytest.approx(result.scores[2].uar - result.uar)


def test_a_score_on_the_models_own_clips_is_not_called_held_out(adapted, target):
    result = adapted.evaluate(target)
    assert not result.held_out
    assert "NOT a held-out score" in result.notes[0]


def test_only_the_clips_that_the_model_was_not_taught_are_scored(target):
    result = emotune.load().adapt(of_speakers(target, "s1", "s2")).evaluate(target)
    assert result.held_out
    assert {clip.speaker for clip in result.clips} == {"s3", "s4"}


def test_transfer_runs_every_setting_and_trains_on_no_copy_of_the_target(target):
    result = emotune.evaluate(of_speakers(target, "s3", "s4"), source=target, features="prosody204", curve=True)
    assert [score.setting for score in result.scores] == [
        "alone",
        "0 labels",
        "20 labels",
        "20 suggested",
        "all labels",
    ]
    assert any("16 clips of examples are in the target" in note for note in result.notes)
    assert [point.labels for point in result.curve[::2]] == [0, 5, 8]
    with pytest.raises(CorpusError, match="is in the target too"):
        emotune.evaluate(target, source=target, features="prosody204")


def test_in_transfer_a_halfs_own_labels_change_none_of_its_predictions(target):
    source, scored = of_speakers(target, "s1", "s2"), of_speakers(target, "s3", "s4")
    swap = {"anger": "sadness", "sadness": "anger"}
    changed = scored.with_clips(
        c._replace(label=swap.get(c.label, c.label)) if c.speaker == "s4" else c for c in scored.clips
    )
    plain, swapped = (emotune.evaluate(each, source=source, features="prosody204") for each in (scored, changed))
    half = np.array([clip.speaker == "s4" for clip in plain.clips])
    for one, other in zip(plain.scores, swapped.scores, strict=True):
        np.testing.assert_array_equal(one.probabilities[:, half], other.probabilities[:, half])


def test_a_model_does_not_go_with_a_method(adapted, target):
    with pytest.raises(OptionError, match="not both"):
        emotune.evaluate(target, model=adapted, method="svm")


@pytest.mark.corpora
def test_emodb_meets_its_floors_and_the_starter_knows_that_it_has_heard_it(shared):
    alone, enrolled = emotune.evaluate(shared / "corpora/manifests/emodb.csv").scores
    assert (alone.uar >= 94.5, enrolled.uar >= 96, alone.calibration_error <= 0.05) == (True, True, True)
    assert not emotune.load().evaluate(shared / "corpora/emodb").held_out


@pytest.mark.corpora
@pytest.mark.parametrize(("name", "least", "gain"), [("casia", 80, 15), ("urdu", 62, 3)])
def test_the_starter_adapts_to_a_new_language_without_labels(shared, name, least, gain):
    whole = emotune.corpus(shared / f"corpora/manifests/{name}.csv")
    clips = [clip for clip in whole.clips if clip.label in FOUR][:: len(whole) // 600 or 1]
    model = emotune.load().adapt([clip._replace(label=None) for clip in clips], classes=FOUR)
    assert model.evaluate(clips).uar > max(least, emotune.load().evaluate(clips).uar + gain)


def test_prediction_sets_cover_speakers_that_the_model_never_heard(shared):
    emodb = emotune.corpus(shared / "corpora/manifests/emodb.csv")
    model = emotune.train(emodb.with_clips(c for c in emodb.clips if int(c.fold) % 2), features="prosody204")
    unseen = [clip for clip in emodb.clips if not int(clip.fold) % 2]
    sets = [each.label_set for each in model.predict(unseen, coverage=0.9)]
    assert np.mean([clip.label in labels for clip, labels in zip(unseen, sets, strict=True)]) >= 0.88
    assert np.mean(list(map(len, sets))) < 4


@pytest.mark.corpora
@pytest.mark.parametrize("name", ["casia", "urdu"])
def test_the_estimate_on_suggested_clips_does_not_flatter_the_score_on_other_speakers(shared, name):
    whole = emotune.corpus(shared / f"corpora/manifests/{name}.csv")
    clips = [clip for clip in whole.clips if clip.label in FOUR][:: len(whole) // 600 or 1]
    offered = [clip._replace(label=None) for clip in clips if int(clip.fold) % 2]
    chosen = {clip.path for clip in emotune.suggest(offered, 60, classes=FOUR)}
    model = emotune.adapt([clip if clip.path in chosen else clip._replace(label=None) for clip in clips])
    estimate, real = model.summary.estimates[1], model.evaluate([c for c in clips if not int(c.fold) % 2]).uar
    assert estimate.uar < real + 6
    # Most of URDU's speakers have one emotion, so hiding a speaker hides much of a class and the estimate is too low.
    assert name == "urdu" or estimate.uar > real - 6


def test_feature_sets_are_compared_on_the_clips_that_all_of_them_can_use(target, monkeypatch):
    def judged(analysis, extractor):
        """Feature sets can differ on whether a faint voice is speech."""
        lost = extractor.name == "emobase988" and analysis.screening.seconds == pytest.approx(shortest)
        return analysis._replace(screening=analysis.screening._replace(voice=0)) if lost else analysis

    labelled = [clip for clip in target.clips if clip.label]
    shortest = min(len(decode(clip)) for clip in labelled) / 16000
    monkeypatch.setattr("emotune.features.extraction.judged", judged)
    result = emotune.evaluate(labelled, method="knn", features="prosody204,emobase988")
    assert [len(score.truth) for score in result.scores] == [len(result.clips)] * 2 == [31, 31]
    assert len(result.rows) == 2 * 31
