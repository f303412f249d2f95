"""Both reproductions from the command line, on small feature tables and on synthetic speech."""

import json
import sys
from importlib.util import find_spec
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

from emotune.cli.reproduce import app
from emotune.records.errors import CorpusError, MissingExtraError, ModelError, OptionError
from tests.methods.small_methods import clips, elsewhere, small

pytestmark = pytest.mark.skipif(find_spec("torch") is None, reason="needs the torch extra")
CLASSES = ("anger", "happiness", "neutral", "sadness", "surprise")


def run(*words):
    result = CliRunner().invoke(app, [*map(str, words), "--jobs", "1"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write_table(path, features, labels):
    lines = [",".join(["name", "label", "speaker", *(f"f{index}" for index in range(features.shape[1]))])]
    for row, (vector, label) in enumerate(zip(features, labels, strict=True)):
        lines.append(",".join([f"clip{row}", CLASSES[label], f"s{row // 10 % 2}", *map(str, vector)]))
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines))
    return path


@pytest.fixture
def source(tmp_path):
    return write_table(tmp_path / "source.csv", *clips(60, width=30, classes=5))


@pytest.fixture
def target(tmp_path):
    features, labels = clips(100, width=30, classes=5, seed=1)
    return write_table(tmp_path / "target.csv", elsewhere(features), labels)


@pytest.fixture(autouse=True)
def _small_networks(monkeypatch):
    monkeypatch.setattr("emotune.papers.experiments.make_method", lambda name, **_: small(name))
    monkeypatch.setattr("emotune.papers.experiments._SETTINGS", {})
    monkeypatch.setattr("emotune.papers.experiments.Dbn", lambda **settings: small("dbn", **settings))


def row_of(text, start):
    return next(line for line in text.splitlines() if line.strip().startswith(start)).split()


def test_dbn_sets_the_published_figures_beside_ours_and_the_control(source, tmp_path):
    folder = tmp_path / "out"
    text = run("dbn", source, "--widths", "50,200", "--seeds", 2, "-o", folder, "--report", tmp_path / "dbn.html")
    result = json.loads((folder / "results.json").read_text())
    found = {(each["experiment"], each["method"], each["setting"]): each for each in result["measurements"]}
    assert len(found) == 2 * (2 + 2 + 3)
    control = found["shared speakers", "mlp", 200]
    assert row_of(text, "DBN + MLP, published")[-2:] == ["76.07", "83.55"]
    assert row_of(text, "MLP (control)")[-3:] == [f"{control['accuracy']:.1f}", "±", f"{control['spread']:.1f}"]
    assert found["separate speakers", "svm", None]["by_seed"] == [100, 100]
    assert (folder / "tables.txt").read_text(encoding="utf-8") == text
    assert [ElementTree.parse(path).getroot().tag[-3:] for path in folder.glob("*.svg")] == ["svg"] * 4
    assert "83.55" in (tmp_path / "dbn.html").read_text(encoding="utf-8")


def test_sae_runs_every_figure(source, target, tmp_path):
    shares = ("--alphas", "0.5,0.3", "--etas", "0,0.5")
    text = run("sae", "--source", source, "--target", target, *shares, "--seeds", 1, "-o", tmp_path / "out")
    assert row_of(text, "SAE + DNN, published, CASIA")[-2:] == ["48.2", "89.2"]
    assert sorted(path.name[:8] for path in (tmp_path / "out").glob("*.svg")) == [f"figure-{n}" for n in (2, 3, 4, 5)]
    result = json.loads((tmp_path / "out" / "results.json").read_text())
    assert min(each["accuracy"] for each in result["measurements"] if "svm" in each["method"]) > 90
    assert {len(each["classes"]) for each in result["measurements"] if each["experiment"] == "figure 5"} == {5}


def test_corpora_of_one_name_are_kept_apart(source, tmp_path):
    other = write_table(tmp_path / "b" / "source.csv", *clips(50, width=30, classes=5, seed=2))
    result = json.loads(run("sae", "--source", source, "--target", other, "--figures", 2, "--seeds", 1, "--json"))
    assert len({each["corpus"] for each in result["measurements"]}) == 2


def test_copies_are_not_on_both_sides_of_a_fold(tmp_path, caplog):
    noise, labels = np.random.default_rng(0).standard_normal((60, 30)), np.arange(60) % 2
    table = write_table(tmp_path / "twice.csv", np.tile(noise, (2, 1)), np.tile(labels, 2))
    result = json.loads(run("dbn", table, "--widths", 4, "--seeds", 1, "--json"))
    assert max(each["accuracy"] for each in result["measurements"]) < 75
    assert "60 clips repeat another recording" in caplog.text


def test_the_default_method_is_scored_under_the_same_splits(examples, monkeypatch):
    monkeypatch.setattr("emotune.papers.reproduce.DEFAULT_FEATURES", "emobase988")
    result = json.loads(run("dbn", examples / "labels.csv", "--widths", 8, "--seeds", 1, "--default", "--json"))
    assert (result["features"], result["default"]) == ("prosody204", "ridge on emobase988")
    assert [each["accuracy"] > 50 for each in result["measurements"] if each["method"] == "default"] == [True, True]


def test_without_the_encoder_the_papers_methods_still_run(examples, monkeypatch, caplog):
    def offline(*_):
        raise ModelError("No network.")

    monkeypatch.setattr("emotune.papers.reproduce.get_extractor", offline)
    assert "DBN + MLP" in run("dbn", examples / "labels.csv", "--widths", 8, "--seeds", 1, "--default")
    assert "The default method is left out. No network." in caplog.text


@pytest.mark.parametrize(
    ("words", "error", "message"),
    [
        (["--etas", "0.7"], OptionError, "half of the target is the test set"),
        (["--etas", "a lot"], OptionError, "--etas has 'a lot'"),
        (["--alphas", ""], OptionError, "alphas empty"),
        (["--figures", "1"], OptionError, "2, 3, 4 and 5"),
        (["--seeds", "0"], OptionError, "seeds 0"),
        (["--classes", "anger,fear"], CorpusError, "needs labelled clips of anger, fear"),
    ],
)
def test_a_bad_request_says_why(source, target, words, error, message):
    with pytest.raises(error, match=message):
        run("sae", "--source", source, "--target", target, *words)


def test_a_corpus_cannot_transfer_to_itself(source):
    with pytest.raises(CorpusError, match="two different corpora"):
        run("sae", "--source", source, "--target", source)


@pytest.mark.parametrize("option", ["-o", "--report"])
def test_an_input_is_never_overwritten(source, option):
    with pytest.raises(OptionError, match=r"The output|The report"):
        run("dbn", source, option, source)


def test_without_pytorch_the_install_command_is_given(source, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match=r"pip install \"\.\[torch\]\""):
        run("dbn", source)
