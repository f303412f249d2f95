from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

pytest.importorskip("torch")

from emotune.evaluation.papers.dbn import dbn_trials
from emotune.evaluation.papers.results import Cell, Measurement
from emotune.evaluation.papers.sae import sae_trials
from emotune.evaluation.papers.splits import transfer_split
from emotune.evaluation.papers.trials import Pool, Sample, Trial, run_trials
from emotune.records.errors import CorpusError
from emotune.records.runtime import Runtime
from tests.methods.small_methods import clips, small

CLASSES = ("anger", "fear", "happiness", "neutral", "sadness")


def sample(name, seed=0, count=100):
    features, labels = clips(count, classes=5, seed=seed, apart=0.6)
    rows = np.arange(count)
    return Sample(name, features, np.array(CLASSES)[labels], (rows // 25).astype(str), 1000 * seed + rows)


def transfer(pool, *names, seed=0):
    split = transfer_split(pool.data.labels, pool.data.target, 0.4, 0.2, seed)
    return Trial(pool, split, seed, {Cell("figure 4", "b", name): small(name) for name in names})


def test_a_trial_scores_what_the_estimators_would():
    pool = Pool.of([sample("a"), sample("b", 1)], CLASSES)
    trial, data = transfer(pool, "sae-svm", "sae-dnn", "coral"), pool.data
    rows, test = np.r_[trial.split.labelled, trial.split.unlabelled], trial.split.test
    for cell, counts in trial.confusions().items():
        method = small(cell.method).fit(
            data.features[rows], data.labels[rows], data.domains[rows], labelled=np.isin(rows, trial.split.labelled)
        )
        np.testing.assert_array_equal(counts, confusion_matrix(data.labels[test], method.predict(data.features[test])))


def test_hidden_labels_reach_no_method():
    pool = Pool.of([sample("a"), sample("b", 1)], CLASSES)
    trial, labels = transfer(pool, "svm", "class-sae"), pool.data.labels.copy()
    labels[np.r_[trial.split.unlabelled, trial.split.test]] = 0
    relabelled = replace(trial, pool=replace(pool, data=replace(pool.data, labels=labels)))
    for first, second in zip(trial.confusions().values(), relabelled.confusions().values(), strict=True):
        np.testing.assert_array_equal(first.sum(axis=0), second.sum(axis=0))


def test_two_processes_measure_what_one_does():
    pool = Pool.of([sample("a"), sample("b", 1)], CLASSES)
    trials = [transfer(pool, "svm", seed=seed) for seed in range(3)]
    assert run_trials(trials, Runtime(jobs=2)) == run_trials(trials, Runtime(jobs=1))


def test_a_measurement_is_the_mean_and_spread_over_seeds():
    found = Measurement.from_counts(np.array([[[8, 0], [1, 1]], [[6, 2], [1, 1]]]), ("a", "b"))
    assert (found.accuracy, found.by_seed, found.uar) == (80, (90, 70), 68.75)
    assert found.spread == pytest.approx(200**0.5)
    assert found.confusion == ((87.5, 12.5), (50, 50))


def test_each_dbn_has_a_control_that_only_lacks_pre_training():
    trials = dbn_trials(sample("a"), classes=None, widths=[50], seeds=2, device="cpu")
    assert len(trials) == 2 * (5 + 4)
    network, control = (trials[-1].methods[Cell("separate speakers", "a", name, 50)] for name in ("dbn", "mlp"))
    assert (network.hidden, network.pretrain_epochs, network.epochs, network.random_state) == ((50, 50), 200, 200, 1)
    assert control.get_params() == network.get_params() | {"pretrain_epochs": 0}


def test_without_speakers_only_the_papers_folds_are_run(caplog):
    trials = dbn_trials(
        replace(sample("a"), speakers=np.full(100, "")), classes=None, widths=[9], seeds=1, device="cpu"
    )
    assert {cell.experiment for trial in trials for cell in trial.methods} == {"shared speakers"}
    assert "speakers cannot be kept apart" in caplog.text


def test_each_figure_has_the_papers_classes_and_shares():
    options = {"classes": None, "figures": [2, 3, 4, 5], "alphas": [0.1], "etas": [0.2], "seeds": 1, "device": "cpu"}
    trials = sae_trials(sample("a"), sample("b", 1), **options)
    found = [(len(t.pool.classes), len(t.split.labelled), len(t.split.unlabelled), len(t.split.test)) for t in trials]
    assert found == [(4, 64, 0, 16)] * 10 + [(4, 80, 8, 40), (4, 80 + 16, 24, 40), (5, 100 + 50, 0, 50)]


def test_a_class_too_small_for_five_folds_is_named():
    with pytest.raises(CorpusError, match="a has 4 usable clips of 'sadness'"):
        Pool.of([sample("a", count=24)], CLASSES)


def test_each_recording_is_kept_once_and_only_if_its_label_is_clear():
    source, target = sample("a"), sample("b", 1)
    target.recordings[5] = target.recordings[0]  # Both are anger.
    target.recordings[2] = target.recordings[1]  # Happiness and fear.
    source.recordings[3] = target.recordings[3]

    def counts(classes):
        data = Pool.of([source, target], classes).data
        return [np.bincount(data.labels[rows]).tolist() for rows in (~data.target, data.target)]

    assert counts(CLASSES) == [[20, 20, 20, 19, 20], [19, 19, 19, 20, 20]]
    assert counts(["happiness", "sadness"]) == [[20, 20], [20, 20]]
