from collections import Counter
from itertools import combinations

import pytest

from emotune.checks.census import Confounding, by_speaker, confounding
from emotune.formats.corpus import read_corpus


def of(**speakers):
    return confounding({name: Counter(labels) for name, labels in speakers.items()})


def test_the_two_ends_of_the_scale():
    assert of(p="aaaaa", q="bbbbb", r="bbbbb") == Confounding(1, 3, 3, {"a": "p"})
    assert of(p="aaabbb", q="aaabbb") == Confounding(0, 2, 0, {})


def test_strength_counts_pairs_of_clips():
    def agreement(labels):
        return sum(one == other for one, other in combinations(labels, 2)) / len([*combinations(labels, 2)])

    within, chance = (agreement("aaaaab") + agreement("bbbbcc")) / 2, agreement("aaaaabbbbbcc")
    assert of(p="aaaaab", q="bbbbcc").strength == pytest.approx((within - chance) / (1 - chance))


def test_a_common_class_or_a_talkative_speaker_is_no_confound():
    assert not of(p="n" * 19 + "a", q="n" * 20, r="n" * 19 + "a").strong
    assert of(p="ab" * 50, q="ab").owners == {}


def test_speakers_with_one_clip_say_nothing():
    assert of(**{f"s{index}": "ab"[index % 2] for index in range(40)}) is None


def test_only_the_talk_shows_are_confounded(shared):
    paths = [
        shared / f"corpora/manifests/{name}.csv" for name in ("emodb", "ravdess", "casia", "nemo", "cremad", "urdu")
    ]
    assert [path.stem for path in paths if confounding(by_speaker(read_corpus(path).clips)).strong] == ["urdu"]
