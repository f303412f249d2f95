"""The matrix across corpora, scores by group, saved predictions, and several raters."""

import csv
import io
import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import LinearSVC

import emotune
from emotune.records.errors import CorpusError, OptionError
from tests.methods.small_methods import needs_torch, small
from tests.test_adaptation import FOUR, answers, relabelled, table
from tests.test_recordings import run

NAMES = ["a_1.csv", "b&c.csv", "d.csv"]


def save(path, whole, **columns):
    """As a table of features, with more columns."""
    with open(path, "w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "speaker", *columns, *(f"feature_{name}" for name in whole.columns)])
        for n, clip in enumerate(whole.clips):
            rows.writerow([clip.path, clip.speaker, *(cells[n] for cells in columns.values()), *clip.vector])


def labels(whole):
    return [clip.label for clip in whole.clips]


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(NAMES):
        whole = table(seed, 96, shift=seed / 2)
        save(name, whole, label=labels(whole), sex=["f" if n < 48 else "m" for n in range(96)])


def read(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_every_cell_is_what_evaluate_gives():
    cells = {(row["source"], row["target"], row["setting"]): row["uar"] for row in emotune.compare(*NAMES).rows}
    assert len(cells) == 3 * 3 * 2
    assert cells["a_1", "a_1", "alone"] == pytest.approx(emotune.evaluate(NAMES[0]).uar, abs=0.01)
    transfer = {score.setting: score.uar for score in emotune.evaluate(NAMES[2], source=NAMES[0]).scores}
    for setting in ("alone", "0 labels"):
        assert cells["a_1", "d", setting] == pytest.approx(transfer[setting], abs=0.01)


@pytest.fixture
def contradicting():
    """Labels that agree with the source change little, whichever are drawn. These contradict it."""
    save("contradicting.csv", whole := table(2, 96), label=[FOUR[FOUR.index(name) - 1] for name in labels(whole)])
    return "contradicting.csv"


def test_a_second_run_gives_the_same_figures_and_another_seed_draws_other_labels(contradicting):
    def figures(seed):
        found = read(run(f"compare a_1.csv {contradicting} --labels 8 --seeds 2 --seed {seed} --format csv").stdout)
        assert {(row["seeds"], row["version"]) for row in found} == {(f"{seed} {seed + 1}", version("emotune"))}
        return [row["uar"] for row in found if row["setting"] == "8 labels"]

    assert figures(0) == figures(0) != figures(5)


def test_the_seed_reaches_the_labels_that_evaluate_draws(contradicting):
    def curve(seed):
        result = run(f"evaluate {contradicting} --source a_1.csv --curve --json --seed {seed}")
        return json.loads(result.stdout)["curve"]

    assert curve(1) == curve(1) != curve(2)


def test_the_matrix_as_latex_and_as_heat_maps():
    run(f"compare {' '.join(NAMES[:2])} --method svm,ridge -o matrix.tex --report matrix.html")
    latex = Path("matrix.tex").read_text()
    rows = [line for line in latex.splitlines() if line.endswith(r"\\")]
    assert rows and all(line.replace(r"\&", "").count("&") == 2 for line in rows)
    assert rf"a\_1 & {emotune.evaluate(NAMES[0], method='svm').uar:.1f} (" in latex
    assert Path("matrix.html").read_text().count("<svg") >= latex.count(r"\begin{table}") == 4


def test_one_corpus_under_two_names_gives_no_transfer_score():
    Path("copy.csv").write_bytes(Path("d.csv").read_bytes())
    with pytest.raises(CorpusError, match="Give different corpora"):
        emotune.compare("d.csv", "copy.csv")


def test_saved_predictions_give_the_scores_of_the_whole_and_of_each_group():
    result = json.loads(run("evaluate d.csv --by sex -o clips.csv --json").stdout)
    saved = [row for row in read(Path("clips.csv").read_text()) if row["setting"] == "alone"]

    def recall(rows):
        return 100 * recall_score([r["label"] for r in rows], [r["predicted"] for r in rows], average="macro")

    assert len(saved) == 96 and result["uar"] == pytest.approx(recall(saved), abs=0.01)
    for sex in "fm":
        score = result["by"]["sex"][sex][0]
        assert score["uar"] == pytest.approx(recall([row for row in saved if row["sex"] == sex]), abs=0.01)
        assert score["uar_interval"][0] <= score["uar"] <= score["uar_interval"][1]
    with pytest.raises(OptionError, match="sex"):
        emotune.evaluate("d.csv").by("gender")


def test_a_scikit_learn_classifier_scores_as_it_does_in_scikit_learn():
    whole = table(3, 96)
    whole = whole.with_clips(clip._replace(fold=str(n // 24)) for n, clip in enumerate(whole.clips))
    vectors, folds = np.array([clip.vector for clip in whole.clips]), PredefinedSplit(np.arange(96) // 24)
    for classifier in (LogisticRegression(), LinearSVC(random_state=0)):
        expected = cross_val_predict(classifier, vectors, labels(whole), cv=folds)
        found = emotune.evaluate(whole, method=classifier)
        assert [row["predicted"] for row in found.rows if row["setting"] == "alone"] == list(expected)
    assert {row["method"] for row in emotune.compare(*NAMES, method=[classifier, "svm"]).rows} == {"LinearSVC", "svm"}


def test_a_function_is_a_feature_set(examples):
    lengths = []

    def spectrum(samples):
        lengths.append(len(samples))
        return np.log(np.abs(np.fft.rfft(samples[:16000], 16000))[:4000].reshape(20, -1).mean(axis=1))

    result = emotune.evaluate(examples / "labels.csv", features=spectrum, method="svm")
    assert 48 <= len(lengths) < 60 and "spectrum" in result.scores[0].system
    with pytest.raises(emotune.EmotuneError, match="must always give"):
        emotune.evaluate(examples / "labels.csv", features=lambda samples: samples[::100], method="svm")


def test_votes_in_columns_or_in_rows_are_the_same_soft_labels():
    whole, random = table(4, 96, shift=3, labels=(np.arange(96) + 1) % 4), np.random.default_rng(0)
    whole = relabelled(whole, [FOUR[n % 4] for n in range(96)])  # At odds with the base, so that labels count.
    heard = [[clip.label, clip.label, random.choice(FOUR)] for clip in whole.clips]
    save("columns.csv", whole, **{f"votes_{name}": [each.count(name) for each in heard] for name in FOUR})
    thrice = whole.with_clips(clip for clip in whole.clips for _ in range(3))
    save("rows.csv", thrice, rater=[1, 2, 3] * 96, label=[name for each in heard for name in each])
    save("majority.csv", whole, label=labels(whole))
    new = "a_1.csv"
    by_columns, by_rows, hard = (answers(emotune.train(f"{n}.csv"), new) for n in ("columns", "rows", "majority"))
    assert np.allclose(by_columns, by_rows) and not np.allclose(by_rows, hard, atol=0.01)
    base = emotune.train("d.csv")
    by_columns, by_rows, hard = (answers(base.adapt(f"{n}.csv"), new) for n in ("columns", "rows", "majority"))
    assert np.allclose(by_columns, by_rows) and not np.allclose(by_rows, hard, atol=0.01)

    result = emotune.evaluate("rows.csv")
    said = [row["predicted"] for row in result.rows if row["setting"] == "alone"]
    raters = np.mean([[a == b, a == c, b == c] for a, b, c in heard])
    model = np.mean([[name == own for name in each] for each, own in zip(heard, said, strict=True)])
    assert result.agreement == pytest.approx((96, 100 * raters, 100 * model))
    assert f"{100 * raters:.1f}" in run("evaluate rows.csv").stdout


@needs_torch
@pytest.mark.parametrize("network", ["sae-svm", "sae-dnn", "class-sae", "dbn"])
def test_a_networks_cell_is_the_mean_over_its_seeds_of_what_the_estimator_scores(network, monkeypatch):
    def quick(name, views=1, device="cpu", seed=0):
        return small(name, random_state=seed)

    for module in ("training", "evaluation.run"):
        monkeypatch.setattr(f"emotune.{module}.method_named", quick)
    source, target = (table(seed, 48) for seed in (0, 1))
    rows = emotune.compare(source, target, method=network, seeds=2).rows
    cells = {(row["source"][-1], row["target"][-1], row["setting"]): row["uar"] for row in rows}
    assert len(cells) == 2 + 2 * 2
    known, new = (np.array([clip.vector for clip in each.clips], np.float32) for each in (source, target))
    predicted = [quick(network, seed=seed).fit(known, labels(source)).predict(new) for seed in (0, 1)]
    recalls = [recall_score(labels(target), each, average="macro") for each in predicted]
    assert cells["0", "1", "alone"] == pytest.approx(100 * np.mean(recalls), abs=0.01)


def test_a_score_that_gets_fewer_labels_than_its_name_says_so(caplog):
    emotune.compare(*NAMES[:2], method="svm", labels=20)
    assert not caplog.records
    emotune.compare(*NAMES[:2], method="svm", labels=500)
    assert "Only 48 labels of a_1" in caplog.text
    assert "with 20 labels use fewer" in emotune.evaluate(table(1, 32), source=table(0, 32)).notes[-1]
