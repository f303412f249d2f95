import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotune.records.errors import OptionError
from emotune.records.labels import canonical_label, parse_classes


@pytest.mark.parametrize(
    ("text", "name"),
    [("Angry", "anger"), (" ang ", "anger"), ("JOY", "happiness"), ("Pleasant Surprise", "surprise"), (" ", None)],
)
def test_usual_spellings(text, name):
    assert canonical_label(text) == name


@given(st.text(st.characters(max_codepoint=0x24F)))
def test_a_class_name_names_itself(text):
    name = canonical_label(text)
    assert name is None or canonical_label(name) == name


def test_two_spellings_of_one_class_are_not_two_classes():
    with pytest.raises(OptionError, match="At least two classes"):
        parse_classes("sad,Sadness")
