import csv
import io
import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotune.formats.cells import MISSING, protect, unprotect
from emotune.formats.corpus import read_corpus
from emotune.formats.manifest import manifest_rows, write_manifest
from emotune.formats.rows import write_rows
from emotune.records.clips import Clip
from emotune.records.errors import OptionError
from tests.formats.builders import touch

ROWS = [
    {"path": "é.wav", "label": "=1+1", "p": 0.123456789},
    {"path": "a\r\x1b[2J.wav", "label": None, "p": float("nan")},
]
awkward = st.text("'=+-@ \t\r\n\",;|#1aé")


def written(rows, format):
    stream = io.StringIO(newline="")
    write_rows(rows, stream, format)
    return stream.getvalue()


def test_csv():
    assert list(csv.reader(io.StringIO(written(ROWS, "csv"), newline=""))) == [
        ["path", "label", "p"],
        ["é.wav", "'=1+1", "0.123456789"],
        ["a\r\x1b[2J.wav", "", ""],
    ]


def test_json_lines_are_strict_json():
    assert list(map(json.loads, written(ROWS, "jsonl").splitlines())) == [ROWS[0], ROWS[1] | {"p": None}]


def test_the_table_is_aligned_and_harmless():
    assert written([*ROWS, {"path": "日本.wav", "label": "x", "p": 10}], "table").splitlines() == [
        "path            label      p",
        "é.wav           =1+1   0.123",
        r"a\r\x1b[2J.wav",
        "日本.wav        x         10",
    ]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_rows_are_written_as_they_arrive(format):
    stream = io.StringIO()

    def rows():
        yield ROWS[0]
        assert "é.wav" in stream.getvalue()
        yield ROWS[1]

    write_rows(rows(), stream, format)


def test_no_rows_and_unknown_formats():
    assert [written([], format) for format in ("table", "csv", "jsonl")] == [""] * 3
    with pytest.raises(OptionError, match="jsonl"):
        written(ROWS, "xml")


@given(awkward)
def test_protected_text_is_no_formula_and_reads_back(text):
    assert unprotect(protect(text)) == text
    assert not protect(text).lstrip().startswith(("=", "+", "-", "@")) or text[1:].isdigit()


@given(
    st.lists(st.tuples(awkward.map(str.strip).filter(lambda text: text not in MISSING), st.floats(0, 1e6)), min_size=1)
)
def test_manifests_read_back_unchanged(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("manifest")
    touch(folder, "=a, b.wav")
    clips = tuple(Clip(str(folder / "=a, b.wav"), "=x", text, start, start + 1, "01", 2) for text, start in rows)
    write_manifest(clips, folder / "t.csv")
    assert read_corpus(folder / "t.csv").clips == clips


def test_manifest_paths_count_from_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clips = [Clip(os.path.join("audio", "a.wav"), "anger"), Clip(" b.wav")]
    write_manifest(clips, "lists/t.csv")
    assert (tmp_path / "lists/t.csv").read_bytes() == b"path,label\n../audio/a.wav,anger\n../ b.wav,\n"
    write_rows(manifest_rows(clips), stream := io.StringIO(), "csv")
    assert stream.getvalue() == "path,label\naudio/a.wav,anger\n./ b.wav,\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs symbolic links and names that are not Unicode")
def test_a_manifest_in_a_linked_folder_finds_a_file_with_any_name(tmp_path):
    name = os.fsdecode(b"caf\xe9.wav")
    touch(tmp_path, name, "deep/er/x")
    (tmp_path / "link").symlink_to("deep/er")
    write_manifest([Clip(str(tmp_path / name))], tmp_path / "link/t.csv")
    assert os.path.samefile(read_corpus(tmp_path / "link/t.csv").clips[0].path, tmp_path / name)


@pytest.mark.parametrize(("terminal", "width", "whole"), [(True, 30, False), (True, 200, True), (False, 30, True)])
def test_only_a_narrow_terminal_is_spared_the_probabilities(monkeypatch, terminal, width, whole):
    monkeypatch.setenv("COLUMNS", str(width))
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    write_rows([{"path": "a.wav", "label": "anger", "p_anger": 0.9, "p_neutral": 0.1}], stream)
    lines = stream.getvalue().splitlines()
    assert lines[1].split() == ["a.wav", "anger", *["0.900", "0.100"] * whole]
    assert ("2 more columns" in lines[-1]) != whole
