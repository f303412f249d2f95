"""The default path on real speech: the starter, no class list and no speaker ids."""

from itertools import compress

import numpy as np
import pytest

import emotune

FOUR = ("anger", "happiness", "neutral", "sadness")


def clips_of(shared, name):
    whole = emotune.corpus(shared / f"corpora/manifests/{name}.csv")
    return whole.with_clips(clip._replace(speaker=None) for clip in whole.clips if clip.label in FOUR)


def blank(corpus, but=()):
    return corpus.with_clips(clip if clip.path in but else clip._replace(label=None) for clip in corpus.clips)


def recalls(model, corpus):
    truth, found = (np.array([each.label for each in some]) for some in (corpus.clips, model.predict(corpus)))
    return {name: np.mean(found[truth == name] == name) for name in corpus.classes}


def uar(model, corpus):
    return np.mean(list(recalls(model, corpus).values()))


@pytest.fixture(scope="module")
def starter():
    return emotune.load()


def test_television_speech_loses_neither_score_nor_classes(shared, starter):
    meld = clips_of(shared, "meld")
    adapted = starter.adapt(blank(meld))
    assert adapted.classes == starter.classes
    assert uar(adapted, meld) >= uar(starter, meld) - 0.02
    angry = meld.with_clips(clip for clip in meld.clips if clip.label == "anger")
    assert uar(starter.adapt(blank(angry)), angry) >= uar(starter, angry) - 0.03


@pytest.mark.corpora
def test_faint_emotions_survive_speaker_ids_and_the_loss_of_a_tenth_of_the_clips(shared, starter):
    whole = emotune.corpus(shared / "corpora/manifests/kazakh.csv")
    named, kazakh = whole.with_clips(clip for clip in whole.clips if clip.label in FOUR), clips_of(shared, "kazakh")
    adapted = starter.adapt(blank(kazakh))
    assert uar(starter.adapt(blank(named)), named) >= uar(adapted, kazakh) - 0.02
    changes = []
    for draw in range(10):
        part = kazakh.with_clips(compress(kazakh.clips, np.random.default_rng(draw).random(len(kazakh)) > 0.1))
        changes.append(uar(starter.adapt(blank(part)), part) - uar(adapted, part))
    # One sad clip is worth 1.5 points, so a single draw tells little.
    assert np.sqrt(np.mean(np.square(changes))) < 0.02


@pytest.mark.corpora
def test_twenty_labels_rescue_a_corpus_that_the_starter_gets_wrong(shared, starter):
    korean = clips_of(shared, "korean")
    odd, even = (korean.with_clips(c for c in korean.clips if int(c.fold) % 2 == parity) for parity in (1, 0))
    assert any("Labels are needed" in step for step in starter.adapt(blank(korean)).summary.steps)
    chosen = {clip.path for clip in starter.suggest(blank(odd), 20)}
    assert uar(starter, even) < 0.45
    assert uar(starter.adapt(blank(korean, but=chosen)), even) > 0.6


@pytest.mark.corpora
def test_two_stray_labels_of_fear_cost_little(shared, starter):
    nemo = clips_of(shared, "nemo")
    given = [clip.label if row % 10 == 0 else None for row, clip in enumerate(nemo.clips)]
    clean, stray = (starter.adapt(nemo, labels=each) for each in (given, [given[0], "fear", "fear", *given[3:]]))
    assert uar(stray, nemo) >= uar(clean, nemo) - 0.02
