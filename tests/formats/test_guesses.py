import json

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emotune.formats.corpus import read_corpus
from emotune.formats.label_file import LabelFile
from emotune.records.clips import Prediction, ReadOptions
from emotune.records.errors import CorpusError
from tests.formats.builders import save, save_workbook, touch

CLASSES = ("anger", "neutral", "very tired")


def predicted(*probabilities):
    scores = dict(zip(CLASSES, probabilities, strict=True))
    guess = max(scores, key=scores.get)
    return Prediction("a.wav", 0.0, 1.5, "a.wav:channel 1", guess, scores[guess], "ok", scores).row()


ROWS = [
    predicted(0.712345, 0.2, 0.087655),
    predicted(0.1, 0.276543, 0.623457) | {"label": "Very tired"},
    predicted(0.812345, 0.1, 0.087655) | {"label": "neutral"},
    predicted(0.612345, 0.3, 0.087655) | {"label": "irony"},
    predicted(0.1, 0.8, 0.1) | {"confidence": None},
]


def write(folder, rows, form="csv"):
    touch(folder, "a.wav")
    grid = [list(rows[0]), *(list(row.values()) for row in rows)]
    if form == "xlsx":
        return save_workbook(folder / "t.xlsx", {"Sheet": grid})
    if form == "jsonl":
        return save(folder / "t.jsonl", "\n".join(map(json.dumps, rows)))
    if form == "parquet":
        pyarrow.parquet.write_table(pa.Table.from_pylist(rows), folder / "t.parquet")
        return folder / "t.parquet"
    separator, number = {
        "csv": (",", str),
        "tsv": ("\t", str),
        "rounded": (",", "{:.1f}".format),
        "commas": (";", lambda value: f"{value:.3f}".replace(".", ",")),
    }[form]
    lines = (separator.join(number(c) if isinstance(c, float) else c or "" for c in row) for row in grid)
    return save(folder / "t.csv", "\n".join(lines))


def without(*prefixes):
    return [{name: cell for name, cell in row.items() if not name.startswith(prefixes)} for row in ROWS]


def labels(path, **options):
    return [clip.label for clip in read_corpus(path, ReadOptions(**options)).clips]


@pytest.mark.parametrize("form", ["csv", "tsv", "rounded", "commas", "xlsx", "jsonl", "parquet"])
def test_only_changed_and_confirmed_rows_are_labels(tmp_path, form):
    path = write(tmp_path, ROWS, form)
    assert labels(path) == [None, None, "neutral", "irony", "neutral"]
    assert labels(path, labels={"anger": "negative"})[0] is None
    (note,) = read_corpus(path).notes
    assert "2 of its labels are a model's guesses" in note
    assert "empty the 'confidence' cell" in note


@settings(max_examples=30)
@given(
    st.lists(st.tuples(*[st.floats(0.01, 1)] * 3), min_size=1, max_size=5),
    st.sampled_from(["csv", "rounded", "commas"]),
    st.sets(st.sampled_from(["confidence", "p_anger", "p_neutral", "p_very tired"])),
)
def test_an_unchanged_guess_is_never_a_label(tmp_path_factory, weights, form, deleted):
    rows = [predicted(*(weight / sum(row) for weight in row)) for row in weights]
    rows = [{name: cell for name, cell in row.items() if name not in deleted} for row in rows]
    assert labels(write(tmp_path_factory.mktemp("guesses"), rows, form)) == [None] * len(rows)


@pytest.mark.parametrize("deleted", [("p_",), ("p_", "status")])
def test_without_probabilities_only_confirmed_rows_are_labels(tmp_path, deleted):
    path = write(tmp_path, without(*deleted))
    assert labels(path) == [None, None, None, None, "neutral"]
    assert "cannot show which labels a person changed" in read_corpus(path).notes[0]


@pytest.mark.parametrize("deleted", [(), ("p_",), ("confidence",), ("confidence", "p_"), ("status",), ("label",)])
def test_a_label_that_equals_the_guess_reads_back(tmp_path, deleted):
    table = LabelFile(write(tmp_path, without(*deleted)))
    table.set_label(0, "anger", None)
    assert labels(table.path)[:2] == ["anger", None]


@pytest.mark.parametrize("extra", [{"confidence": 0.9}, {"confidence": 4.0, "status": "ok"}, {"status": "checked"}])
def test_a_raters_confidence_leaves_the_labels_alone(tmp_path, extra):
    corpus = read_corpus(write(tmp_path, [without("confidence", "status", "p_")[0] | extra]))
    assert (corpus.classes, corpus.notes) == (("anger",), ())


def test_headers_that_another_program_respelled(tmp_path):
    rows = [{name.replace("_", " ").title().replace(" ", "."): cell for name, cell in row.items()} for row in ROWS]
    assert labels(write(tmp_path, rows)) == [None, None, "neutral", "irony", "neutral"]


def test_a_column_that_a_person_added_holds_labels(tmp_path):
    assert labels(write(tmp_path, [ROWS[0] | {"mine": "anger"}]), columns={"label": "mine"}) == ["anger"]


def test_a_workbooks_error_cell_reads_as_it_would_in_csv(tmp_path):
    (tmp_path / "a.wav").touch()
    rows = [["path", "start", "end", "label"], ["a.wav", 1, 2, "#N/A"]]
    assert read_corpus(save_workbook(tmp_path / "t.xlsx", {"Clips": rows})).clips[0].label is None
    with pytest.raises(CorpusError, match="#VALUE!"):
        read_corpus(save_workbook(tmp_path / "t.xlsx", {"Clips": [*rows, ["a.wav", "#VALUE!", 4, "sad"]]}))
