"""No command replaces anything but its own unedited output, or writes another format than a name says."""

import csv
import json
import shutil
from pathlib import Path

import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook
from typer.testing import CliRunner

import emotune
from emotune.cli.main import app
from emotune.cli.outputs import Outputs
from emotune.records.errors import OptionError

CLIP = "examples/clips/001.opus"
COMMANDS = {
    "rows.csv": f"predict {CLIP} -o",
    "turns.csv": f"timeline {CLIP} -o",
    "turns.TextGrid": f"timeline {CLIP} -o",
    "turns.svg": f"timeline {CLIP} --plot",
    "round.csv": "suggest examples -n 2 -o",
    "round.xlsx": "suggest examples -n 2 -o",
    "features.npz": f"features {CLIP} -o",
    "scores.html": "evaluate examples --features prosody204 --method knn --report",
    "trained.emotune": "train examples --features prosody204 --method knn -o",
    "adapted.emotune": "adapt examples -o",
}


@pytest.fixture(autouse=True)
def _here(examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_its_own_output_until_that_is_edited(name):
    command, path = f"{COMMANDS[name]} {name}", Path(name)
    path.touch()
    assert run(command).exit_code == run(command).exit_code == 0
    path.write_bytes(edited := path.read_bytes() + b'"half a row')
    with pytest.raises(OptionError, match=r"may hold your work.*--force"):
        run(command)
    assert path.read_bytes() == edited
    assert run(f"{command} --force").exit_code == 0
    assert path.read_bytes() != edited


@pytest.mark.parametrize(("first", "second"), [("rows.csv", "turns.csv"), ("trained.emotune", "adapted.emotune")])
def test_another_commands_output_is_kept(first, second):
    run(f"{COMMANDS[first]} {first}")
    with pytest.raises(OptionError, match="may hold your work"):
        run(f"{COMMANDS[second]} {first}")


def test_a_model_shows_by_itself_what_made_it(adapted):
    adapted.save("saved.emotune")
    assert run("adapt examples -o saved.emotune").exit_code == 0


def test_not_even_force_replaces_an_input():
    with pytest.raises(OptionError, match="would overwrite the input"):
        run("predict examples -o examples/labels.csv --force")


def test_a_file_that_appears_during_the_work_is_kept():
    outputs = Outputs("predict", False, [path := Path("rows.csv")])
    with pytest.raises(OptionError, match="may hold your work"), outputs.stream(path) as stream:
        stream.write("guesses")
        path.write_text("labels")
    assert path.read_text() == "labels"


def sheet(name):
    header, *rows = CalamineWorkbook.from_path(name).get_sheet_by_index(0, load_merged_cells=False).to_python()
    return [dict(zip(header, row, strict=True)) for row in rows]


READERS = {
    "tsv": lambda name: list(csv.DictReader(Path(name).read_text().splitlines(), delimiter="\t")),
    "json": lambda name: json.loads(Path(name).read_text()),
    "parquet": lambda name: pyarrow.parquet.read_table(name).to_pylist(),
    "XLSX": sheet,
}


@pytest.mark.parametrize("suffix", READERS)
def test_rows_are_written_in_the_format_that_the_name_says(suffix):
    run(f"predict {CLIP} {CLIP} --speaker {{=1+1}} -o rows.{suffix}")
    (expected,), rows = emotune.load().predict(CLIP), READERS[suffix](f"rows.{suffix}")
    found = [(row["speaker"], row["label"], float(row["confidence"])) for row in rows]
    assert found == [("{=1+1}", expected.label, expected.confidence)] * 2


@pytest.mark.parametrize(
    "command",
    [
        f"predict {CLIP} -o x.eaf",
        f"predict {CLIP} -o x.wav --format csv",
        f"predict {CLIP} -o x.xlsx --format csv",
        f"timeline {CLIP} -o x.srt",
        f"timeline {CLIP} --report x.pdf",
        "suggest examples -o x.ods",
        "adapt examples -o x.wav",
        "train examples -o x.onnx",
    ],
)
def test_a_name_that_says_another_format_is_refused(command):
    with pytest.raises(OptionError, match=r"x\.\w+"):
        run(command)
    assert not list(Path().glob("x.*"))


def test_label_files_are_read_with_the_map_and_the_encoding():
    Path("round.csv").write_bytes("path,label\nexamples/clips/002.opus,colère\n".encode("cp1252"))
    run("adapt examples/clips --labels round.csv --encoding cp1252 --map colère=anger -o m.emotune")
    model = emotune.load("m.emotune")
    assert (model.classes, model.card.history[-1].labelled) == (emotune.load().classes, 1)


def test_guesses_are_no_labels_and_timeline_rows_keep_their_channel():
    run("timeline examples/call.opus -o turns.csv")
    assert "0 of them labelled" in run("adapt turns.csv examples/clips -o m.emotune").stdout
    assert run("predict turns.csv --format csv").stdout == Path("turns.csv").read_text()
