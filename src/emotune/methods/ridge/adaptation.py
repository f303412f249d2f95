"""Adapting a base model to a target: centre it, correct it with labels, and let its clips correct each other."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from emotune.methods.ridge.composition import Composer, Composition
from emotune.methods.ridge.confidence import matching_sharpness
from emotune.methods.ridge.correction import Corrector
from emotune.methods.ridge.discriminant import span_of
from emotune.methods.ridge.hypotheses import Cloud
from emotune.methods.ridge.scorer import RARE, REACH_FROM_ONE_CORPUS, RidgeScorer, softmax
from emotune.methods.ridge.self_training import Clouds, self_train
from emotune.methods.ridge.speakers import Speakers
from emotune.methods.ridge.subspace import find_subspace
from emotune.methods.training_set import UNLABELLED, place_among

NEW_CLASS = -1
# Self-training has half its weight when the rarer classes have this many clips each.
_FEW_CLIPS = 18
_SHARPNESS, _SHARPNESS_PRIOR_LABELS = 0.5, 20
_FOLDS = 5


@dataclass(frozen=True)
class Adapted:
    """`probabilities` are those of the target's clips. In `held_out`, no labelled clip had its own label to go by."""

    scorer: RidgeScorer
    probabilities: np.ndarray
    held_out: np.ndarray | None
    composition: Composition


class Picture(NamedTuple):
    """The base model's space, flattened: its classes, its training clips if known, and the target's clips."""

    prototypes: np.ndarray
    source: np.ndarray
    before: np.ndarray
    after: np.ndarray


class _Solution(NamedTuple):
    scores: np.ndarray
    clouds: Clouds
    composition: Composition
    correction: np.ndarray
    kept: float
    votes: np.ndarray


class Adaptation:
    """All that labels do not change is done once, here, so that `fit` is quick enough to follow someone labelling.

    `base_classes` holds, for each class of the result, its number in the base model or NEW_CLASS. `resting` is the
    class of the result that most real speech is in. `all_present` says that the target is known to have these classes.
    """

    def __init__(
        self,
        base: RidgeScorer,
        features: np.ndarray,
        speakers: np.ndarray,
        base_classes: np.ndarray,
        resting: int | None = None,
        all_present: bool = True,
    ) -> None:
        self.base, self.speakers = base, Speakers(speakers)
        self._known = np.flatnonzero(base_classes != NEW_CLASS)
        points = features @ base.projection - base.offsets[-1]
        if len(self._known) >= 2:
            chosen = base.prototypes[base_classes[self._known]]
            resting = place_among(resting, self._known)
        else:
            # The base cannot tell these classes apart, but it can still tell whether speakers vary in emotion.
            self._known, chosen, resting, all_present = self._known[:0], base.prototypes, None, False
        self._before, self._middle = points, chosen.mean(axis=0)
        prototypes = chosen - self._middle
        turn = prototypes.T @ span_of(prototypes @ prototypes.T)
        self._mean = (points.mean(axis=0) - self._middle) @ turn
        self._composer = Composer(
            Cloud((points - self._middle) @ turn, prototypes @ turn, base.reach, self.speakers, resting), all_present
        )
        self._composed = len(chosen)
        centring = self._composer.composition(np.zeros(len(chosen))).centring
        self._centred = np.flatnonzero(centring)
        self.subspace = find_subspace(features, base.scale, self.speakers, centring)

        self._base_origin = points.mean(axis=0) + base.offsets[-1]
        points = points - points.mean(axis=0)
        voices = self.speakers.means(points) * centring[:, None]
        self._points, self._base_voices = points - voices[self.speakers.of_row], voices[self._centred]
        self._turn, self._prototypes = _with_new_classes(turn, prototypes @ turn, self._known, len(base_classes))

        self._corrector = Corrector(self.subspace, self._points, has_new_classes=NEW_CLASS in base_classes)
        self.design = self._corrector.design

    def fit(self, labels: np.ndarray, *, validate: bool = True) -> Adapted:
        """`labels` are class numbers or UNLABELLED. Validation refits five times, and tunes the confidence."""
        solution = self._solve(labels)
        log_prior = _log_prior(solution.clouds.mix)
        sharpness, held_out, labelled = _SHARPNESS, None, labels != UNLABELLED
        if validate and labelled.any():
            scores, priors = self._held_out(labels)
            sharpness = matching_sharpness([(scores + priors, labels[labelled])], sharpness, _SHARPNESS_PRIOR_LABELS)
            held_out = softmax((scores + priors) * sharpness)
        probabilities = softmax((solution.scores + log_prior) * sharpness)
        return Adapted(self._scorer(solution, log_prior, sharpness), probabilities, held_out, solution.composition)

    def picture(self, composition: Composition, source: np.ndarray | None = None) -> Picture:
        """The target before and after centring, on the two axes that part the classes most."""
        plane = np.linalg.svd(self._prototypes, full_matrices=False)[2][:2].T
        plane = np.pad(plane, ((0, 0), (0, 2 - plane.shape[1])))
        trained = self._before[:0] if source is None else source @ self.base.projection - self.base.offsets[-1]
        trained, before = ((points - self._middle) @ self._turn @ plane for points in (trained, self._before))
        return Picture(
            self._prototypes @ plane,
            trained,
            before,
            (self._points @ self._turn + self._anchor_shift(composition)) @ plane,
        )

    def _held_out(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(labels != UNLABELLED)
        folds = Speakers(self.speakers.of_row[rows].astype(str)).folds(_FOLDS)
        scores, priors = np.zeros((2, len(rows), len(self._prototypes)))
        for fold in np.unique(folds):
            hidden = labels.copy()
            hidden[rows[folds == fold]] = UNLABELLED
            solution = self._solve(hidden)
            scores[folds == fold] = solution.scores[rows[folds == fold]]
            priors[folds == fold] = _log_prior(solution.clouds.mix)
        return scores, priors

    def _solve(self, labels: np.ndarray) -> _Solution:
        rows, classes = np.flatnonzero(labels != UNLABELLED), len(self._prototypes)
        counts = np.bincount(labels[rows], minlength=classes)
        composition = self._composer.composition(counts[self._known] if len(self._known) else np.zeros(self._composed))
        mix, trust = np.full(classes, 1 / classes), composition.trust
        if len(self._known):
            mix[self._known] = composition.mix * len(self._known) / classes
        else:
            trust = 1.0
        means = composition.reach * self._prototypes
        anchors = self._points @ self._turn + self._anchor_shift(composition)
        anchors, correction = self._corrector.correct(anchors, labels, means, mix)
        rare_class_clips = len(labels) * (1 - mix.max()) / (classes - 1)
        trust *= rare_class_clips**2 / (rare_class_clips**2 + _FEW_CLIPS**2)
        start = Clouds(means, composition.noise * np.eye(anchors.shape[1]), mix)
        kept, votes, clouds = self_train(anchors, start, labels, self.subspace, trust)
        return _Solution(clouds.scores(kept * anchors + votes), clouds, composition, correction, kept, votes)

    def _anchor_shift(self, composition: Composition) -> np.ndarray:
        shift = np.zeros(self._turn.shape[1])
        if len(self._known):
            shift[: len(self._mean)] = self._mean - composition.shift
        return shift

    def _scorer(self, solution: _Solution, log_prior: np.ndarray, sharpness: float) -> RidgeScorer:
        """Fold every step, all of which are linear, into one projection and one offset for each speaker."""
        space, axes = self.subspace, len(self.subspace.energies)
        correction = solution.kept * solution.correction
        # Regressing on the votes themselves keeps each clip's own say out of its prediction.
        mean_vote = solution.votes.mean(axis=0)
        voting = space.coordinates.T @ (solution.votes - mean_vote).astype(np.float32) / space.softness(0.002)[:, None]
        whitening = solution.clouds.whitening()
        on_axes = (correction[:axes] + voting) @ whitening
        on_base = (correction[axes:-1] + solution.kept * self._turn) @ whitening
        shift = (correction[-1] + mean_vote + solution.kept * self._anchor_shift(solution.composition)) @ whitening
        voices = space.voices @ on_axes + self._base_voices @ on_base
        anyone = space.origin @ on_axes + self._base_origin @ on_base - shift
        # A stranger's voice cannot be taken out, so it adds to the noise.
        stranger = sharpness / (1 + (np.mean(voices**2) if len(voices) else 0))
        return replace(
            self.base,
            projection=(space.basis @ on_axes.astype(np.float32) + self.base.projection @ on_base).astype(np.float32),
            prototypes=solution.clouds.means @ whitening,
            log_prior=log_prior * sharpness,
            speakers=tuple(self.speakers.ids[self._centred].tolist()),
            offsets=np.vstack([anyone + voices, anyone]),
            reach=REACH_FROM_ONE_CORPUS,
            sharpness=(float(sharpness), float(stranger)),
        )


def _log_prior(mix: np.ndarray) -> np.ndarray:
    """Holds back the classes that seem absent. The full mix would cost those that are merely rare their recall."""
    return 0.4 * np.log((mix + RARE) / (mix + 0.015))


def _with_new_classes(
    turn: np.ndarray, prototypes: np.ndarray, known: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give each new class an axis of its own, on which only labels can move a clip."""
    new = np.setdiff1d(np.arange(classes), known)
    length = np.sqrt(np.mean(np.sum(prototypes**2, axis=1)) + 1)
    axes = turn.shape[1] if len(known) else 0
    extended = np.zeros((classes, axes + len(new)))
    extended[known, :axes] = prototypes[: len(known), :axes]
    extended[new, axes:] = length * np.eye(len(new))
    extended[:, axes:] -= extended[:, axes:].mean(axis=0)
    return np.pad(turn[:, :axes], ((0, 0), (0, len(new)))), extended
