"""Adapting a base model to a target: centre it, correct it with labels, and let its clips correct each other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emotune.methods.adapter import Fit, Split
from emotune.methods.heads import NEW_CLASS, softmax
from emotune.methods.ridge.composition import Composer, Composition, TargetStats
from emotune.methods.ridge.correction import Corrector
from emotune.methods.ridge.head import RARE, SEPARATION_FROM_ONE_CORPUS, RidgeHead
from emotune.methods.ridge.self_training import ClassGaussians, self_train
from emotune.methods.ridge.speakers import Speakers
from emotune.methods.ridge.subspace import find_subspace
from emotune.methods.ridge.suggestion import choose_clips
from emotune.methods.ridge.training import span_of
from emotune.methods.temperature import matching_temperature
from emotune.methods.training_set import UNLABELLED, TrainingSet, labels_of, place_among

# Self-training has half its weight when the rarer classes have this many clips each.
_FEW_CLIPS = 18
_TEMPERATURE, _TEMPERATURE_PRIOR_LABELS = 2.0, 20


class _Solution(NamedTuple):
    scores: np.ndarray
    gaussians: ClassGaussians
    composition: Composition
    correction: np.ndarray
    kept: float
    pseudo_labels: np.ndarray


class RidgeAdapter:
    """The `Solver` of the default method. All that labels do not change is done once, so that `fit` is quick."""

    def __init__(self, base: RidgeHead, target: TrainingSet, base_classes: np.ndarray, all_present: bool) -> None:
        features, speakers, neutral = target.features, target.speakers, target.neutral
        self.base, self.speakers = base, Speakers(speakers)
        self._known = np.flatnonzero(base_classes != NEW_CLASS)
        points = features @ base.projection - base.offsets[-1]
        if len(self._known) >= 2:
            chosen = base.prototypes[base_classes[self._known]]
            neutral = place_among(neutral, self._known)
        else:
            # The base cannot tell these classes apart, but it can still tell whether speakers vary in emotion.
            self._known, chosen, neutral, all_present = self._known[:0], base.prototypes, None, False
        self._middle = chosen.mean(axis=0)
        prototypes = chosen - self._middle
        rotation = prototypes.T @ span_of(prototypes @ prototypes.T)
        self._mean = (points.mean(axis=0) - self._middle) @ rotation
        self._composer = Composer(
            TargetStats(
                (points - self._middle) @ rotation, prototypes @ rotation, base.separation, self.speakers, neutral
            ),
            all_present,
        )
        self._composed = len(chosen)
        centring = self._composer.composition(np.zeros(len(chosen))).centring
        self._centred = np.flatnonzero(centring)
        self.subspace = find_subspace(features, base.scale, self.speakers, centring)

        self._base_origin = points.mean(axis=0) + base.offsets[-1]
        points = points - points.mean(axis=0)
        speaker_means = self.speakers.means(points) * centring[:, None]
        self._points, self._base_speaker_means = (
            points - speaker_means[self.speakers.of_row],
            speaker_means[self._centred],
        )
        self._rotation, self._prototypes = _with_new_classes(
            rotation, prototypes @ rotation, self._known, len(base_classes)
        )

        self._corrector = Corrector(self.subspace, self._points, has_new_classes=NEW_CLASS in base_classes)

    def fit(self, targets: np.ndarray, splits: Sequence[Split] = ()) -> Fit:
        labels = labels_of(targets)
        solution, temperature, held_out = self._solve(labels), _TEMPERATURE, None
        if splits:
            scores = np.full(targets.shape, np.nan)
            for split in splits:
                fold = self._solve(np.where(np.isin(np.arange(len(labels)), split.labelled), labels, UNLABELLED))
                scores[split.scored] = fold.scores[split.scored] + _log_prior(fold.gaussians.mix)
            rows = np.sort(np.concatenate([split.scored for split in splits]))
            temperature = matching_temperature([(scores[rows], labels[rows])], temperature, _TEMPERATURE_PRIOR_LABELS)
            held_out = softmax(scores / temperature)
        head = self._head(solution, _log_prior(solution.gaussians.mix), temperature)
        return Fit(head, tuple(self._notes(solution.composition)), held_out)

    def suggest(self, labelled: np.ndarray, allowed: np.ndarray, count: int) -> list[int]:
        return choose_clips(self._corrector.design, labelled, allowed, count)

    def _notes(self, composition: Composition) -> Iterator[str]:
        if composition.trust >= 0.5:
            yield "Removed the shift between these recordings and the base model's."
        else:
            yield (
                "Changed little from the audio alone, since the clips may all have one emotion. "
                "Labels of two or more classes would settle that."
            )
        if len(self._centred):
            yield f"Estimated the means of {len(self._centred)} speakers. Give predict the same ids to gain from it."
        elif (self.speakers.ids != "").any():
            yield "Left the speakers' means in, since speakers do not seem to vary in emotion."
        else:
            yield "Found no speaker ids. With them, adaptation usually gains more."

    def _solve(self, labels: np.ndarray) -> _Solution:
        rows, classes = np.flatnonzero(labels != UNLABELLED), len(self._prototypes)
        counts = np.bincount(labels[rows], minlength=classes)
        composition = self._composer.composition(counts[self._known] if len(self._known) else np.zeros(self._composed))
        mix, trust = np.full(classes, 1 / classes), composition.trust
        if len(self._known):
            mix[self._known] = composition.mix * len(self._known) / classes
        else:
            trust = 1.0
        means = composition.separation * self._prototypes
        anchors = self._points @ self._rotation + self._anchor_shift(composition)
        anchors, correction = self._corrector.correct(anchors, labels, means, mix)
        rare_class_clips = len(labels) * (1 - mix.max()) / (classes - 1)
        trust *= rare_class_clips**2 / (rare_class_clips**2 + _FEW_CLIPS**2)
        start = ClassGaussians(means, composition.noise * np.eye(anchors.shape[1]), mix)
        kept, pseudo_labels, gaussians = self_train(anchors, start, labels, self.subspace, trust)
        return _Solution(
            gaussians.scores(kept * anchors + pseudo_labels), gaussians, composition, correction, kept, pseudo_labels
        )

    def _anchor_shift(self, composition: Composition) -> np.ndarray:
        shift = np.zeros(self._rotation.shape[1])
        if len(self._known):
            shift[: len(self._mean)] = self._mean - composition.shift
        return shift

    def _head(self, solution: _Solution, log_prior: np.ndarray, temperature: float) -> RidgeHead:
        """Fold every step, all of which are linear, into one projection and one offset for each speaker."""
        space, axes = self.subspace, len(self.subspace.energies)
        correction = solution.kept * solution.correction
        # Regressing on the pseudo_labels themselves keeps each clip's own say out of its prediction.
        mean_pseudo_label = solution.pseudo_labels.mean(axis=0)
        regression = (
            space.coordinates.T
            @ (solution.pseudo_labels - mean_pseudo_label).astype(np.float32)
            / space.penalised_energies(0.002)[:, None]
        )
        whitening = solution.gaussians.whitening()
        on_axes = (correction[:axes] + regression) @ whitening
        on_base = (correction[axes:-1] + solution.kept * self._rotation) @ whitening
        shift = (
            correction[-1] + mean_pseudo_label + solution.kept * self._anchor_shift(solution.composition)
        ) @ whitening
        speaker_means = space.speaker_means @ on_axes + self._base_speaker_means @ on_base
        anyone = space.origin @ on_axes + self._base_origin @ on_base - shift
        # A stranger's voice cannot be taken out, so it adds to the noise.
        stranger = temperature * (1 + (np.mean(speaker_means**2) if len(speaker_means) else 0))
        return replace(
            self.base,
            projection=(space.basis @ on_axes.astype(np.float32) + self.base.projection @ on_base).astype(np.float32),
            prototypes=solution.gaussians.means @ whitening,
            log_prior=log_prior / temperature,
            speakers=tuple(self.speakers.ids[self._centred].tolist()),
            offsets=np.vstack([anyone + speaker_means, anyone]),
            separation=SEPARATION_FROM_ONE_CORPUS,
            temperatures=(float(temperature), float(stranger)),
        )


def _log_prior(mix: np.ndarray) -> np.ndarray:
    """Holds back the classes that seem absent. The full mix would cost those that are merely rare their recall."""
    return 0.4 * np.log((mix + RARE) / (mix + 0.015))


def _with_new_classes(
    rotation: np.ndarray, prototypes: np.ndarray, known: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give each new class an axis of its own, on which only labels can move a clip."""
    new = np.setdiff1d(np.arange(classes), known)
    length = np.sqrt(np.mean(np.sum(prototypes**2, axis=1)) + 1)
    axes = rotation.shape[1] if len(known) else 0
    extended = np.zeros((classes, axes + len(new)))
    extended[known, :axes] = prototypes[: len(known), :axes]
    extended[new, axes:] = length * np.eye(len(new))
    extended[:, axes:] -= extended[:, axes:].mean(axis=0)
    return np.pad(rotation[:, :axes], ((0, 0), (0, len(new)))), extended
