"""Held-out figures, the choice of classes, and updating a model. Most run on feature tables of known structure."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emotune
from emotune import adaptation
from emotune.inputs import with_labels_from
from emotune.records.clips import Clip, Corpus
from emotune.records.errors import CorpusError
from tests.methods.ridge import worlds

FOUR = ("anger", "happiness", "neutral", "sadness")


def table(seed, count=160, labelled=1.0, **shape):
    data = worlds.corpus(seed, shape.pop("labels", np.arange(count) % 4), **shape)
    rows = enumerate(zip(data.features, data.labels, data.speakers, strict=True))
    clips = (Clip(f"{seed}-{n}", FOUR[y], f"{seed}-{who}", vector=x) for n, (x, y, who) in rows)
    whole = Corpus(f"table {seed}", tuple(clips), columns=tuple(map(str, range(worlds.WIDTH))))
    return relabelled(whole, [c.label if n // 4 % 10 < 10 * labelled else None for n, c in enumerate(whole.clips)])


def relabelled(whole, labels):
    labels = [*labels, *[None] * (len(whole) - len(labels))]
    return whole.with_clips(clip._replace(label=label) for clip, label in zip(whole.clips, labels, strict=True))


def answers(model, whole):
    return np.array([list(each.probabilities.values()) for each in model.predict(whole)])


def uar(model, whole):
    return 100 * worlds.uar(answers(model, whole), np.array([model.classes.index(clip.label) for clip in whole.clips]))


@pytest.fixture(scope="module")
def base():
    return emotune.train(table(1, 480))


def held_out_figures(result):
    if isinstance(result, emotune.Recognizer):
        return [score.uar for score in result.summary.estimates]
    return [score.uar for score in (*result.scores, *(point.score for point in result.curve))] * result.held_out


def part(whole, rows):
    return whole.with_clips(whole.clips[rows])


ROUTES = {
    "adapt": lambda x, base: base.adapt(x),
    "adapt twice": lambda x, base: base.adapt(x).adapt(x),
    "adapt a final model": lambda x, base: emotune.adapt(x, model=base.adapt(part(x, np.s_[:60])).final()),
    "adapt what it was trained on": lambda x, base: emotune.train(x).adapt(x),
    "adapt what it was partly trained on": lambda x, base: emotune.train(part(x, np.s_[:60])).adapt(x),
    "adapt from itself": lambda x, base: emotune.adapt(x, source=x),
    "cross-validate": lambda x, base: emotune.evaluate(x, method="ridge,knn"),
    "score a trained model": lambda x, base: emotune.train(part(x, np.s_[:60])).evaluate(x, curve=True),
    "score an adapted model": lambda x, base: base.adapt(part(x, np.s_[:60])).evaluate(x, curve=True),
    "score a model on its own clips": lambda x, base: base.adapt(x).evaluate(x),
    "transfer": lambda x, base: emotune.evaluate(x, source=emotune.corpus([part(x, np.s_[:60]), table(2)])),
}
NO_FIGURE = ("adapt what it was trained on", "adapt from itself", "score a model on its own clips")


@pytest.mark.parametrize("route", ROUTES)
@settings(max_examples=3)
@given(seed=st.integers(10, 1000), copies=st.integers(1, 3), ids=st.booleans())
def test_on_random_labels_no_route_reports_much_above_chance(base, route, seed, copies, ids):
    """A model that had seen the labels would score far higher. Copies have other speakers."""
    random = np.random.default_rng(seed)
    clips = [
        clip._replace(label=label)
        for clip, label in zip(table(seed).clips, random.choice(FOUR, 160).tolist(), strict=True)
    ]
    clips = [
        c._replace(path=f"{n}/{c.path}", speaker=f"{n}{c.speaker}" if ids else None)
        for n in range(copies)
        for c in clips
    ]
    figures = held_out_figures(ROUTES[route](table(seed).with_clips(clips), base))
    assert bool(figures) == (route not in NO_FIGURE)
    assert max(figures, default=0) < 42


def test_the_starter_gives_no_estimate_on_the_corpus_that_it_was_trained_on(shared):
    clips = emotune.corpus(shared / "corpora/manifests/emodb.csv").clips[::12]
    summary = emotune.adapt(clips).summary
    assert summary.estimates == ()
    assert f"trained on {len(clips)} of the labelled clips" in summary.steps[-1]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["anger", "neutral"], FOUR),
        (["anger", "sadness"] * 40, FOUR),
        (["anger", "confused"] * 3, ("anger", "confused", *FOUR[1:])),
        (["keen", "tired"] * 2, ("anger", "happiness", "keen", "neutral", "sadness", "tired")),
        (["keen", "tired"] * 5, ("keen", "tired")),
        (["anger", "sadness"] * 75, ("anger", "sadness")),
        (["anger", "unlabelled", "TODO", "n/a"], FOUR),
    ],
)
def test_a_few_labels_never_remove_a_class(base, labels, expected):
    assert base.adapt(table(3), labels=[*labels, *[None] * (160 - len(labels))]).classes == expected


def test_an_update_never_removes_a_class_however_complete_its_labels(base):
    new = relabelled(table(4, 12), ["confused", "sadness"] * 6)
    assert base.adapt(table(3)).adapt(new).classes == ("anger", "confused", *FOUR[1:])


@pytest.mark.parametrize("classes", [None, "anger,neutral"])
@pytest.mark.parametrize(("typed", "meant"), [("nuetral", "neutral"), ("angery", "anger"), ("néutral", "neutral")])
def test_a_near_spelling_is_refused_by_every_command(base, typed, meant, classes):
    whole = relabelled(table(3), ["anger", "neutral", typed])
    for command in (base.adapt, base.suggest, base.evaluate, emotune.train):
        with pytest.raises(CorpusError, match=f"'{typed}', which looks like '{meant}'"):
            command(whole, classes=classes)


def test_a_name_that_is_alike_is_a_class_if_the_user_says_so_or_uses_it_as_much(base):
    assert "danger" in base.adapt(relabelled(table(3), ["danger"]), classes="anger,danger").classes
    assert base.adapt(relabelled(table(3), ["typea", "typeb"] * 6)).classes == ("typea", "typeb")
    with pytest.raises(CorpusError, match="'tirde', which looks like 'tired'"):
        base.adapt(relabelled(table(3), ["keen", "tired"] * 6 + ["tirde"]))


def test_an_update_keeps_speakers_labels_and_classes_and_equals_adapting_once(base, tmp_path):
    january, february = (
        table(3, labelled=0.2, shift=1),
        table(4, labelled=0, shift=1, labels=np.resize([2, 2, 2, 3], 160)),
    )
    january = relabelled(january, ["confused", *(clip.label for clip in january.clips[1:])])
    base.adapt(january).save(tmp_path / "january")
    updated, once = emotune.load(tmp_path / "january").adapt(february), base.adapt([january, february])
    assert "confused" in updated.classes
    assert updated.adaptation.head.speakers == once.adaptation.head.speakers
    assert [record.corpus for record in updated.card.history] == ["table 1", "table 3", "table 4"]
    np.testing.assert_allclose(answers(updated, january), answers(once, january), atol=1e-5)


def test_repeating_the_same_data_changes_nothing(base, tmp_path):
    target = table(3, labelled=0.3, shift=1)
    first = base.adapt(target)
    second = first.adapt(target.with_clips(target.clips[::-1]))
    assert second.card == first.card
    assert [score.uar for score in second.summary.estimates] == [score.uar for score in first.summary.estimates]
    np.testing.assert_array_equal(answers(second, target), answers(first, target))
    bare = target.with_clips(clip._replace(label=None, speaker=None) for clip in target.clips)
    np.testing.assert_array_equal(answers(first.adapt(bare), target), answers(first, target))


def test_a_changed_label_replaces_the_old_one(base):
    right = table(3, labelled=0.3)
    wrong = relabelled(right, [clip.label and "anger" for clip in right.clips])
    corrected = base.adapt(wrong).adapt(right.with_clips(clip for clip in right.clips if clip.label))
    np.testing.assert_array_equal(answers(corrected, right), answers(base.adapt(right), right))


def test_past_its_limit_a_model_keeps_every_label_and_speaker(base, monkeypatch):
    monkeypatch.setattr(adaptation, "MOST_KEPT", 200)
    months = [table(seed, 400, labelled=0.1, shift=1) for seed in (3, 4)]
    kept = base.adapt(months[0]).adaptation
    assert (len(kept.speakers), kept.targets.sum(), len(set(kept.speakers))) == (240, 40, 8)
    truth = table(3, 400, shift=1)
    assert uar(base.adapt(months[0]).adapt(months[1]), truth) == pytest.approx(uar(base.adapt(months), truth), abs=2)


def test_a_final_model_gives_the_same_answers_and_holds_no_features(base, tmp_path):
    model = base.adapt(target := table(3, labelled=0.2))
    model.save(tmp_path / "final", final=True)
    final = emotune.load(tmp_path / "final")
    assert (model.info()["clips_kept"], final.info()["clips_kept"]) == (160, 0)
    assert final.predict(target) == model.predict(target)
    assert target.clips[0].vector.tobytes() not in (tmp_path / "final").read_bytes()


def test_no_copy_of_a_labelled_clip_is_suggested_and_none_twice(base):
    clips = table(3, 12, labelled=0).clips
    target = table(3).with_clips([clips[0]._replace(label="anger"), *clips, *clips])
    assert sorted(clip.path for clip in base.suggest(target, 50)) == sorted(clip.path for clip in clips[1:])
    earlier = base.adapt(target)
    assert clips[0].path not in {clip.path for clip in earlier.suggest(table(3).with_clips(clips), 50)}


def test_label_files_that_disagree_are_refused():
    target = Corpus("calls", (Clip("a.wav"), Clip("b.wav")))
    rounds = [
        Corpus(name, (Clip("a.wav", label),)) for name, label in (("one", "anger"), ("two", "anger"), ("three", "fear"))
    ]
    assert with_labels_from(target, rounds[:2]).classes == ("anger",)
    with pytest.raises(CorpusError, match=r"a\.wav is anger in one and fear in three"):
        with_labels_from(target, rounds)


@pytest.mark.parametrize("finished", [False, True])
def test_dev_and_test_are_scored_apart(base, finished):
    whole = table(3, 320)
    shifted = {"anger": "happiness", "happiness": "neutral", "neutral": "sadness", "sadness": "anger"}
    folds = ["train"] * 160 + ["dev"] * 120 + ["test"] * 40
    clips = (
        c._replace(fold=f, label=shifted[c.label] if f == "dev" else c.label)
        for c, f in zip(whole.clips, folds, strict=True)
    )
    result = emotune.evaluate(whole.with_clips(clips), model=base if finished else None)
    assert {clip.fold for clip in result.clips} == {"test"}
    assert result.uar > 70 > 20 > result.other_splits["dev"][0].uar
    assert list(result.as_dict()["other_splits"]) == ["dev"]


def test_adapting_does_not_import_scikit_learn(examples):
    script = "import sys, emotune; emotune.adapt(sys.argv[1]); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, examples], text=True).strip() == "False"
