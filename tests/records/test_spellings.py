from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotune.records.labels import EMOTIONS, Spelling, label_spellings, speaker_spellings


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        *[("hapiness", "happiness"), ("happpy", "happiness"), ("angery", "anger"), ("nuetral", "neutral")],
        *[("suprised", "surprise"), ("sadd", "sadness"), ("neutral?", "neutral"), ("disgusting", "disgust")],
        *[("frustrated", "frustration"), ("hot-anger", "hot anger"), ("hot angr", "hot anger")],
        *[("colere", "colère"), ("радсть", "радость"), ("sarcasim", "sarcasm")],
    ],
)
def test_a_slip_points_to_the_commoner_spelling(slip, meant):
    assert label_spellings(Counter({slip: 2, meant: 50, "other": 9})) == [Spelling("label", slip, 2, meant, 50)]


@pytest.mark.parametrize(
    "labels",
    [
        EMOTIONS,
        ("sadness", "mad", "bad", "sure"),
        ("satisfied", "unsatisfied", "dissatisfied", "male", "female"),
        ("level 1", "level 2", "class a", "class b", "arousal1", "arousal2"),
        ("-1", "1", "1.5", "15", "valence+", "valence-", "+", "-"),
        ("hot anger", "cold anger", "anger", "愤怒", "愤慨"),
    ],
)
def test_different_classes_are_left_alone(labels):
    assert label_spellings(Counter(labels)) == []


def test_a_misspelt_emotion_is_found_even_if_it_is_the_only_spelling():
    assert label_spellings(Counter({"suprise": 40})) == [Spelling("label", "suprise", 40, "surprise", 0)]


def test_speaker_ids_that_a_spreadsheet_or_a_typist_changed():
    counts = Counter({"03": 9, "3": 1, "30": 9, "Anna": 9, "anna": 2, "s_1": 5, "S01": 1, "1_11": 3, "11_1": 3})
    assert {(each.found, each.likely) for each in speaker_spellings(counts)} == {
        *[("3", "03"), ("anna", "Anna"), ("S01", "s_1")]
    }


@given(st.lists(st.text("abc é-1?", min_size=1, max_size=7), max_size=8))
def test_corrections_do_not_chain(labels):
    found = label_spellings(Counter(labels))
    assert not {each.found for each in found} & {each.likely for each in found}
    assert all(each.clips <= each.likely_clips or each.likely in EMOTIONS for each in found)
