import csv
import io
import json
import shutil

import pytest

import emotune

CLIP = "examples/clips/001.opus"


@pytest.fixture
def here(examples, tmp_path, monkeypatch, adapted):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_adapt_and_predict_give_what_python_gives(run, here, adapted):
    assert "Held-out estimate" in run("adapt", "examples/labels.csv", "-o", "mine.emotune").stdout
    result = run("predict", "examples/labels.csv", "--model", "mine.emotune", "--format", "jsonl")
    assert list(map(json.loads, result.stdout.splitlines())) == [
        p.row() for p in adapted.predict("examples/labels.csv")
    ]
    shown = run("info", "mine.emotune").stdout
    assert "Open Database" in shown
    assert "emotune train" in shown


def test_a_failed_clip_keeps_its_row_and_sets_the_exit_status(run, here):
    result = run("predict", "missing.wav", CLIP, "--format", "csv", "--classes", "anger,neutral")
    header, *rows = csv.reader(io.StringIO(result.stdout))
    assert ",".join(header) == "path,start,end,speaker,label,confidence,status,p_anger,p_neutral"
    assert [(row[0], row[6]) for row in rows] == [("missing.wav", "error"), (CLIP, "ok")]
    assert result.returncode == 1
    assert "missing.wav" in result.stderr


def test_suggested_labels_go_back_into_adapt_and_are_never_overwritten(run, here):
    assert run("suggest", "examples/labels.csv", "-n", 3, "-o", "work/round.csv").returncode == 0
    file = here / "work/round.csv"
    file.write_text(file.read_text().replace(",,", ",Angry,"))
    assert "35 of them labelled" in run("adapt", "examples/labels.csv", "--labels", file, "-o", "m.emotune").stdout
    assert "may hold your work" in run("suggest", "examples/labels.csv", "-o", file).stderr
    assert emotune.corpus(file).classes == ("anger",)


def test_train_evaluate_and_features(run, here):
    assert (
        run("train", "examples", "-o", "m.emotune", "--features", "prosody204", "--map", "anger=cross").returncode == 0
    )
    assert "cross" in json.loads(run("info", "m.emotune", "--json").stdout)["classes"]
    assert json.loads(run("evaluate", "examples", "--features", "prosody204", "--json").stdout)["uar"] > 50
    assert run("features", CLIP, "--features", "emobase988", "-o", "f.npz").returncode == 0
    assert len(emotune.corpus("f.npz").columns) == 988


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (f"predict {CLIP} --format xml", "table, csv, jsonl"),
        (f"predict {CLIP} --model examples/labels.csv", "not an emotune model"),
        (f"predict {CLIP} --model none.emotune", "There is no model file"),
        (f"predict {CLIP} --coverage 90", "such as 0.9"),
        (f"predict {CLIP} -o examples", "is a folder"),
        ("predict nowhere", "does not exist"),
        (f"features {CLIP} --features mfcc -o f.csv", "whisper-small"),
        ("train examples -o m --method forest", "ridge"),
        ("train examples/clips -o m", "has no labels"),
        ("train examples -o m --column label", "with = between"),
        ("adapt examples -o m --method svm", "--source"),
        ("evaluate examples/clips", "no labels"),
        ("predict examples/labels.csv -o examples/labels.csv --force", "would overwrite"),
        (f"predict {CLIP} -o {CLIP}", "End it in one of"),
        ("adapt examples -o examples/labels.csv", "ends in .emotune"),
        ("evaluate examples/labels.csv --report examples/clips/002.opus", "ends in .html"),
    ],
)
def test_a_mistake_gives_one_message_with_the_remedy(run, here, arguments, remedy):
    result = run(*arguments.split())
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert remedy in result.stderr


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", {"numpy"}),
        ("info", {"av", "scipy", "rich"}),
        (f"predict {CLIP} --no-cache", {"sklearn", "scipy", "torch", "numba", "pyarrow", "onnx"}),
        ("predict examples/labels.csv", {"av", "onnxruntime", "pyarrow", "scipy", "rich"}),
        (f"features {CLIP} --features emobase988 --no-cache -o f.csv", {"scipy.linalg", "pandas", "onnxruntime"}),
    ],
)
def test_a_second_run_imports_nothing_heavy_that_it_can_do_without(run, here, arguments, unwanted):
    assert run(*arguments.split()).returncode == 0
    log = run(*arguments.split(), PYTHONPROFILEIMPORTTIME=1).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted
