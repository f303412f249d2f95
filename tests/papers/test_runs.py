import pytest

pytest.importorskip("torch")

from dataclasses import replace

import numpy as np

from emotune.dataset import feature_set, features_of
from emotune.papers.experiments import dbn_runs, sae_runs, transfer_split
from emotune.papers.results import Cell, Measurement
from emotune.papers.runs import measure, runs_on
from emotune.records.clips import Clip, Corpus
from emotune.records.errors import CorpusError
from emotune.records.runtime import Runtime
from emotune.scoring.metrics import Score
from tests.methods.small_methods import clips, small

CLASSES = ("anger", "fear", "happiness", "neutral", "sadness")


def sample(name, seed=0, count=100, speakers=True):
    rows = enumerate(zip(*clips(count, classes=5, seed=seed, apart=0.6), strict=True))
    made = (Clip(str(n), CLASSES[label], str(n // 25) if speakers else None, vector=row) for n, (row, label) in rows)
    table = Corpus(name, tuple(made), columns=tuple("abcdefghijkl"))
    found = features_of(table, feature_set(None, table, Runtime()), Runtime())
    return replace(found, fingerprints=found.fingerprints.copy())


def transfer(*names, seed=0):
    data, run = runs_on([sample("a"), sample("b", 1)], [], CLASSES)
    methods = {Cell("figure 4", "b", name): small(name) for name in names}
    return run(transfer_split(data.labels, data.target, 0.4, 0.2, seed), seed, methods, Cell("", "", ""))


def test_a_run_scores_what_the_estimators_would():
    run = transfer("sae-svm", "sae-dnn", "coral")
    data, rows = run.data, np.r_[run.split.labelled, run.split.unlabelled]
    for cell, found in run.probabilities().items():
        method = small(cell.method).fit(
            data.features[rows], data.labels[rows], data.domains[rows], labelled=np.isin(rows, run.split.labelled)
        )
        np.testing.assert_allclose(found, method.predict_proba(data.features[run.split.scored]), atol=1e-6)


def test_hidden_labels_reach_no_method():
    run = transfer("svm", "class-sae")
    labels = run.data.labels.copy()
    labels[np.r_[run.split.unlabelled, run.split.scored]] = 0
    np.testing.assert_equal(replace(run, data=run.data.with_labels(labels)).probabilities(), run.probabilities())


def test_two_processes_measure_what_one_does():
    runs = [transfer("svm", seed=seed) for seed in range(3)]
    assert measure(runs, Runtime(jobs=2)) == measure(runs, Runtime(jobs=1))


def test_a_measurement_is_the_mean_and_spread_over_seeds():
    truth, guesses = np.repeat([0, 1], [8, 2]), ([0] * 9 + [1], [1, 1] + [0] * 7 + [1])
    found = Measurement.over_seeds([Score("", "", ("a", "b"), truth, np.eye(2)[each][None], truth) for each in guesses])
    assert (found.accuracy, found.by_seed, found.uar) == (80, (90, 70), 68.75)
    assert found.spread == pytest.approx(200**0.5)
    assert found.confusion == ((87.5, 12.5), (50, 50))


def test_each_dbn_has_a_control_that_only_lacks_pre_training():
    runs = dbn_runs(sample("a"), [], classes=None, widths=[50], seeds=2, device="cpu")
    assert len(runs) == 2 * (5 + 4)
    network, control = (runs[-1].methods[Cell("separate speakers", "a", name, 50)] for name in ("dbn", "mlp"))
    assert (network.hidden, network.pretrain_epochs, network.epochs, network.random_state) == ((50, 50), 200, 200, 1)
    assert control.get_params() == network.get_params() | {"pretrain_epochs": 0}


def test_without_speakers_only_the_papers_folds_are_run(caplog):
    runs = dbn_runs(sample("a", speakers=False), [], classes=None, widths=[9], seeds=1, device="cpu")
    assert {cell.experiment for run in runs for cell in run.methods} == {"shared speakers"}
    assert "speakers cannot be kept apart" in caplog.text


def test_each_figure_has_the_papers_classes_and_shares():
    options = {"classes": None, "figures": [2, 3, 4, 5], "alphas": [0.1], "etas": [0.2], "seeds": 1, "device": "cpu"}
    found = [(len(run.classes), *map(len, run.split)) for run in sae_runs([sample("a"), sample("b", 1)], [], **options)]
    assert found == [(4, 64, 0, 16)] * 10 + [(4, 80, 8, 40), (4, 80 + 16, 24, 40), (5, 100 + 50, 0, 50)]


def test_a_class_too_small_for_five_folds_is_named():
    with pytest.raises(CorpusError, match="a has 4 usable clips of 'sadness'"):
        runs_on([sample("a", count=24)], [], CLASSES)


def test_each_recording_is_kept_once_and_only_if_its_label_is_clear():
    source, target = sample("a"), sample("b", 1)
    target.fingerprints[5] = target.fingerprints[0]  # Both are anger.
    target.fingerprints[2] = target.fingerprints[1]  # Happiness and fear.
    source.fingerprints[3] = target.fingerprints[3]

    def counts(classes):
        data = runs_on([source, target], [], classes)[0]
        return [np.bincount(data.labels[rows]).tolist() for rows in (~data.target, data.target)]

    assert counts(CLASSES) == [[20, 20, 20, 19, 20], [19, 19, 19, 20, 20]]
    assert counts(["happiness", "sadness"]) == [[20, 20], [20, 20]]
