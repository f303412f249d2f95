"""Adapting a base model to a target, and folding the result into one linear head."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from emotune.methods.adapter import Fit, Split
from emotune.methods.heads import NEW_CLASS, softmax
from emotune.methods.ridge.centring import VoiceCentring, share_of_speaker_means
from emotune.methods.ridge.components import energies_of, less_centred, principal_components, without
from emotune.methods.ridge.head import RidgeHead, class_shares, closeness
from emotune.methods.ridge.labelled import adapt_labelled, design_matrix
from emotune.methods.ridge.reordering import reordered
from emotune.methods.ridge.self_training import centred
from emotune.methods.ridge.settings import Settings
from emotune.methods.ridge.speakers import Speakers
from emotune.methods.ridge.suggestion import choose_clips
from emotune.methods.ridge.unlabelled import Unlabelled, adapt_unlabelled, as_conversation
from emotune.methods.temperature import mean_confidence, temperature_for
from emotune.methods.training_set import TrainingSet, place_among

SETTINGS = Settings()
# The principal components and the temperature are found on at most this many clips.
_SAMPLE = 2048
# Below this expected accuracy, the user is told that labels are needed.
_POOR_ACCURACY = 0.55


class _Linear(NamedTuple):
    """A clip's `scores` are its base point, its speaker's mean point and its components, each times its weights."""

    on_points: np.ndarray
    on_speaker_means: np.ndarray
    on_components: np.ndarray
    constant: np.ndarray
    scores: np.ndarray


class RidgeAdapter:
    """The `Solver` of the default method. All that labels do not change is done once, so that `fit` is quick."""

    def __init__(
        self,
        base: RidgeHead,
        target: TrainingSet,
        base_classes: np.ndarray,
        all_present: bool,
        settings: Settings = SETTINGS,
    ) -> None:
        self._base, self._settings, self._speakers = base, settings, Speakers(target.speakers)
        self._points = target.features @ base.projection - base.offsets[-1].astype(np.float64)
        # Shuffled from an order of the clips' own, so that no sample depends on the order in which they came.
        self._order = np.argsort(self._points[:, 0])[np.random.default_rng(0).permutation(len(target))]
        known = base_classes != NEW_CLASS
        self._has_new_classes = not known.all()
        self._rare = np.isin(np.arange(len(known)), () if all_present else target.rare) & known
        self._rare &= (known & ~self._rare).any()
        # A base that lacks the user's classes still shows, in its own, how the clips group.
        usable = known.sum() >= 2
        used = base_classes[known] if usable else np.arange(len(base.prototypes))
        on_points = centred(base.prototypes[used].T) / base.temperatures[1]
        scores = centred((closeness(self._points, base.prototypes) / base.temperatures[1] + base.log_prior)[:, used])

        self._distances = base.distances(target.features[self._order[:_SAMPLE]])
        familiarity = 1 / max(float(np.median(self._distances)) / base.usual_distance, 1) ** 2
        rare = self._rare[known] if usable else np.zeros(len(used), bool)
        neutral = place_among(target.neutral, np.flatnonzero(known)) if usable else None
        found = self._without_labels(target, scores, base.prototypes[used], rare, neutral, familiarity)
        if neutral is not None and not all_present:
            found = as_conversation(found, neutral, rare, target.conversational, settings)
        self._design = design_matrix(self._learned_on, found, settings)
        to_classes = np.eye(len(known))[known] if usable else np.zeros((len(used), len(known)))
        self._on_points = on_points @ to_classes
        self._unlabelled = found._replace(scores=centred(found.scores) @ to_classes)
        accuracy = mean_confidence(scores[self._order[:_SAMPLE]] * familiarity) if usable else 1 / len(known)
        # Real speech is mostly neutral, so a base that finds it so is right more often than it expects.
        neutral_share = 0 if target.neutral is None else class_shares(self._unlabelled.scores)[target.neutral]
        self._accuracy = self._improved(accuracy, max(found.trust, float(4 * neutral_share * familiarity - 3)) * usable)

    def fit(self, targets: np.ndarray, splits: Sequence[Split] = ()) -> Fit:
        """The temperature makes the mean confidence equal the accuracy that is expected, or found on the splits."""
        linear, accuracy = self._solve(targets)
        held_out = np.full(targets.shape, np.nan) if splits else None
        if held_out is not None:
            for split in splits:
                given = np.isin(np.arange(len(targets)), split.labelled)
                held_out[split.scored] = self._solve(targets * given[:, None])[0].scores[split.scored]
            rows, prior = np.flatnonzero(~np.isnan(held_out[:, 0])), self._settings.accuracy_labels
            hits = np.sum(held_out[rows].argmax(axis=1) == targets[rows].argmax(axis=1))
            accuracy = (hits + prior * accuracy) / (len(rows) + prior)
        temperature = temperature_for(linear.scores[self._order[:_SAMPLE]], accuracy)
        notes = tuple(self._notes(accuracy, bool(targets.any())))
        return Fit(
            self._head(linear, temperature), notes, None if held_out is None else softmax(held_out / temperature)
        )

    def suggest(self, labelled: np.ndarray, allowed: np.ndarray, count: int) -> list[int]:
        design = self._design
        if self._has_new_classes:
            # Long rows would be chosen first, and a class that must be found may have only clips near the middle.
            design = design / (np.linalg.norm(design, axis=1, keepdims=True) + 1e-9)
        return choose_clips(design, labelled, self._order[allowed[self._order]], count)

    def _without_labels(
        self,
        target: TrainingSet,
        scores: np.ndarray,
        prototypes: np.ndarray,
        rare: np.ndarray,
        neutral: int | None,
        familiarity: float,
    ) -> Unlabelled:
        """Take out the voices, which settles the components, and self-train from the base's `scores`."""
        base, settings, speakers, sample = self._base, self._settings, self._speakers, self._order[:_SAMPLE]
        # The further the audio is from the base's training, the less its mean score says of its emotions.
        shifted = scores - (1 - familiarity) * scores.mean(axis=0)
        of_voice = share_of_speaker_means(scores, speakers, settings)
        centring = np.round((1 - 1 / speakers.counts) * of_voice, 2)
        components = principal_components(target.features, base.scale, speakers, centring, sample, settings.components)
        voices = VoiceCentring(target.features, base.voice_axes, scores, sample, settings)
        self_trained = partial(
            adapt_unlabelled,
            prototypes=prototypes,
            rare=rare,
            neutral=neutral,
            within_speakers=min(1 - (1 - of_voice) * np.mean(speakers.counts[speakers.of_row] > 1), voices.share),
            # Copies of a recording, such as a greeting in every call, agree with each other whatever their emotion.
            settings=replace(settings, small_sample=settings.small_sample * len(target) / len(set(target.copies))),
        )
        fallback, kept = Unlabelled(scores, 0), np.ones(len(speakers))
        # Ids must not cost what is found without them. That is the fallback, and if it is trusted, poor ids give way.
        # Where speakers may differ in emotion, groups found without ids may as well be their voices.
        if share := round(of_voice * min(2 * float(np.mean(centring[speakers.of_row] > 0)), 1), 2):
            uncentred = without(components.coordinates, -components.speaker_means[speakers.of_row])
            anonymous = self_trained(fallback, *voices.taken_out(shifted, uncentred, np.ones(len(scores))))
            fallback = Unlabelled(scores + share * (anonymous.scores - scores), share * anonymous.trust)
            # Rounded, so that good ids are kept whole, which spares a second pass over the voices.
            kept = np.round(1 - fallback.trust * (1 - voices.worth_of_ids(speakers)), 1)
            components = less_centred(components, speakers, kept)
        self._components, self._centring = components, centring * kept
        self._speaker_means = self._of_speakers(self._points)
        shifted -= self._of_speakers(scores)[speakers.of_row]
        need = np.where(speakers.counts == 1, 1, 1 - kept)[speakers.of_row]
        shifted, self._learned_on = voices.taken_out(shifted, components.coordinates, need)
        return self_trained(fallback, shifted, self._learned_on)

    def _of_speakers(self, values: np.ndarray) -> np.ndarray:
        """For each speaker, the part of `values` (clips, columns) that their centring takes out."""
        return self._speakers.means(values - values.mean(axis=0)) * self._centring[:, None]

    def _solve(self, targets: np.ndarray) -> tuple[_Linear, float]:
        """The adapted scores, and the accuracy that they are expected to have."""
        (scores, trust), learned = self._unlabelled, 0.0
        if targets.any():
            scores, learned = adapt_labelled(
                self._unlabelled, targets, self._design, self._learned_on, self._rare, self._settings
            )
        usual = scores.mean(axis=0) + self._of_speakers(scores)[self._speakers.of_row]
        scores = reordered(scores, usual, targets, self._components.coordinates, 1 - trust, self._settings)
        return self._linear(scores), self._improved(self._accuracy, learned)

    def _improved(self, accuracy: float, share: float) -> float:
        """The accuracy to expect once `share` of the scores rests on the target itself. A small share gains little."""
        return accuracy + share**2 * max(self._settings.trusted_accuracy - accuracy, 0)

    def _linear(self, scores: np.ndarray) -> _Linear:
        """Fit the target's `scores` (clips, classes) with a linear function that serves for new clips too.

        It is a ridge regression of their change from the base's, by generalised least squares: the base's own space is
        all but free, and the principal components, which cover only the target, make up the rest.
        """
        coordinates, penalty = self._components.coordinates, self._settings.penalty
        middle = self._points.mean(axis=0)
        speaker_means = self._speaker_means[self._speakers.of_row]
        free = np.hstack([self._points - middle, speaker_means, np.ones((len(scores), 1))])
        change = scores - self._points @ self._on_points
        free_along, change_along = (coordinates.T @ part.astype(np.float32) for part in (free, change))
        inverse = 1 / (energies_of(coordinates) + penalty)[:, None]
        gram = free.T @ free - free_along.T @ (inverse * free_along) + np.diag([penalty] * (free.shape[1] - 1) + [0])
        weights = np.linalg.solve(gram, free.T @ change - free_along.T @ (inverse * change_along))
        on_components = (inverse * (change_along - free_along @ weights)).astype(np.float32)
        fitted = scores - change + free @ weights + coordinates @ on_components
        on_points, on_speaker_means = np.split(weights[:-1], 2)
        constant = weights[-1] - middle @ on_points
        return _Linear(self._on_points + on_points, on_speaker_means, on_components, constant, fitted)

    def _head(self, linear: _Linear, temperature: float) -> RidgeHead:
        """A head whose space has one axis for each class: its score."""
        components, classes = self._components, len(linear.constant)
        anyone = self._base.offsets[-1] @ linear.on_points + components.origin @ linear.on_components - linear.constant
        named = np.flatnonzero(self._centring)
        own = (
            components.speaker_means[named] @ linear.on_components
            - self._speaker_means[named] @ linear.on_speaker_means
        )
        # A stranger's mean cannot be taken out, so it adds to the noise, as far as the target's were.
        centred_share = np.mean(self._centring[self._speakers.of_row] > 0)
        stranger = float(np.hypot(temperature, own.std() * np.sqrt(centred_share) if len(named) else 0))
        projection = self._base.projection @ linear.on_points + components.basis @ linear.on_components
        return replace(
            self._base,
            projection=projection.astype(np.float32),
            prototypes=np.eye(classes),
            log_prior=np.zeros(classes),
            speakers=tuple(self._speakers.ids[named].tolist()),
            offsets=np.vstack([anyone + own, anyone]),
            temperatures=(temperature, stranger),
            usual_distance=max(self._base.usual_distance, float(np.quantile(self._distances, 0.9))),
        )

    def _notes(self, accuracy: float, labelled: bool) -> Iterator[str]:
        if self._unlabelled.trust < 0.5:
            outcome = "the labels did most of the work" if labelled else "the model changed little"
            yield f"The clips do not fall clearly into several emotions, so {outcome}."
        else:
            yield "Found several emotions in the audio, and learned how they sound here."
            if self._centring.max() >= 0.5:
                named = np.count_nonzero(self._centring)
                yield f"Learned the usual voice of {named} speakers. Give the same ids when you predict."
            elif (self._speakers.ids == "").all():
                yield "Found no speaker ids. With them, adaptation usually gains more."
        if accuracy < _POOR_ACCURACY:
            yield (
                f"{'More labels' if labelled else 'Labels'} are needed: "
                f"expect only about {round(accuracy, 1):.0%} of these clips to be right. "
                "'emotune label' or 'emotune suggest' picks the clips that teach most."
            )
