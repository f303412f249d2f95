"""What a target is made of, inferred without labels.

Centring a corpus or a speaker is the largest gain in adaptation, but it is right only for an even mix of emotions.
So a grid of hypotheses about the mix is weighed by how well each explains the shape of the target's cloud in the
base model's space, and the target is moved by the weighted answer.
"""

from dataclasses import dataclass
from itertools import product
from math import comb
from typing import NamedTuple

import numpy as np

from emotune.methods.heads import softmax
from emotune.methods.ridge.head import RARE, closeness
from emotune.methods.ridge.speakers import Speakers

# The mixes that are tried, and their prior chances.
_DOMINANT_SHARES = (0.5, 0.65, 0.8, 0.9)
_EVEN, _DOMINATED, _MOSTLY_NEUTRAL, _ONE_CLASS = 0.5, 0.1, 0.15, 0.15
# Beyond this, the hypotheses would take minutes and gigabytes.
_MOST_CLASSES_TRIED = 12
# With this many clips, the target is moved half of the way.
_FEW_CLIPS = 12
# A wrong move on a target of one emotion is costly, so weak belief in variety counts as none.
_DOUBTFUL_TO_SURE = (0.45, 0.78)
# Speakers who differ from each other about as much as their own clips do may each have one emotion.
_WITHIN_SHARE = 0.62
# Priors: the spread of a class around its centre, and how far a speaker and a corpus are displaced.
_NOISE, _NOISE_LOG_SPREAD = 0.7, 0.2
SPEAKER_SHIFT = 0.75
_CORPUS_SHIFTS = {1.05: 0.9, 3.0: 0.1}
# How far apart the classes are, against the base model's prototypes, in standard deviations of the logarithm.
_SEPARATION_STEPS, _SEPARATION_LOG_SPREAD = np.linspace(-3, 2, 11), 0.4
# The share of the variety in emotion that lies between speakers and not within them.
_BETWEEN = {0.0: 0.7, 0.7: 0.1, 1.0: 0.2}
# How much an emotion varies in strength, as a share of its distance from the neutral class.
_STRENGTHS = (0.15, 0.45)
# The hypotheses are crude, so no number of clips counts for more than this many.
_MOST_EVIDENCE = 40
_CLIPS_WEIGHED = 256


class Hypotheses(NamedTuple):
    """One entry for each combination of mix, separation, between and strength, with the mix varying slowest."""

    evidence: np.ndarray
    mix: np.ndarray
    separation: np.ndarray
    between: np.ndarray
    noise: np.ndarray
    scatter: np.ndarray
    shift: np.ndarray


class TargetStats:
    """The target's clips as deviations from their speaker's mean or, if few speakers have several, from the whole's.

    `separation` is the expected share of the prototypes' length, and `neutral` the class that most real speech is in.
    """

    def __init__(
        self, points: np.ndarray, prototypes: np.ndarray, separation: float, speakers: Speakers, neutral: int | None
    ) -> None:
        self.separation, self.neutral = separation, neutral
        self.prototypes, self.speakers, self.mean = prototypes, speakers, points.mean(axis=0)
        self.rays = prototypes - (0 if neutral is None else prototypes[neutral])
        self.speaker_means = speakers.means(points)
        self.within = len(points) - len(speakers) >= max(3, len(points) / 5)
        sizes = speakers.counts[speakers.of_row] if self.within else np.full(len(points), len(points))
        deviations = points - (self.speaker_means[speakers.of_row] if self.within else self.mean)
        deviations = (deviations * np.sqrt(sizes / np.maximum(sizes - 1, 1))[:, None])[sizes > 1]
        self.energy = float((deviations**2).sum() / max(len(deviations), 1))
        self.within_share = self.energy / (points.var(axis=0, ddof=1).sum() + 1e-12) if self.within else 0.0
        # Evenly spaced along the first axis, so that the sample does not depend on the order of the clips.
        ranks = np.linspace(0, len(deviations), 2 * min(len(deviations), _CLIPS_WEIGHED) + 1)[1::2].astype(int)
        self.sample = deviations[np.argsort(deviations[:, -1])[ranks]]
        self.weight = _capped(len(points) - (len(speakers) if self.within else 1))

    def likely_subsets(self) -> list[np.ndarray]:
        """All classes, and then one fewer at a time, each time without the one that is missed least."""
        subsets = [np.ones(len(self.prototypes), bool)]
        while subsets[-1].sum() > 3:
            candidates = subsets[-1] & ~np.eye(len(self.prototypes), dtype=bool)[subsets[-1]]
            evidence = self.weigh(candidates / candidates.sum(axis=1, keepdims=True)).evidence
            subsets.append(candidates[np.logaddexp.reduce(evidence.reshape(len(candidates), -1), axis=1).argmax()])
        return subsets

    def weigh(self, mixes: np.ndarray) -> Hypotheses:
        grid = np.array(list(product(_SEPARATION_STEPS, _BETWEEN.items(), _STRENGTHS)), object)
        step, strength = (np.tile(grid[:, column].astype(float), len(mixes)) for column in (0, 2))
        between, between_prior = np.tile(np.array(grid[:, 1].tolist()).T, len(mixes))
        mix, separation = mixes.repeat(len(grid), axis=0), self.separation * np.exp(_SEPARATION_LOG_SPREAD * step)
        axes = self.prototypes.shape[1]
        centre = separation[:, None] * (mix @ self.prototypes)
        classes = separation[:, None, None] * self.prototypes - centre[:, None]
        rays = (separation * strength)[:, None, None] * self.rays
        variety, strengths = ((mix[..., None] * x).mT @ x for x in (classes, rays))

        # The noise is whatever of the cloud's size the classes leave unexplained.
        visible, speaker_means = (1 - between, 0.0) if self.within else (np.ones(len(mix)), SPEAKER_SHIFT**2)
        noise = (self.energy - visible * _trace(variety) - _trace(strengths)) / axes - speaker_means
        noise = (np.maximum(noise, 0.3 * _NOISE**2) * self.weight + 3 * _NOISE**2) / (self.weight + 3)
        evidence = np.log(between_prior) - step**2 / 2 - (np.log(noise / _NOISE**2) / 2 / _NOISE_LOG_SPREAD) ** 2 / 2
        evidence += self.weight * self._fit(mix, classes * np.sqrt(visible)[:, None, None], rays, noise + speaker_means)

        among = SPEAKER_SHIFT**2 * np.eye(axes) + between[:, None, None] * variety
        scatter = noise[:, None, None] * np.eye(axes) + strengths + (1 - between)[:, None, None] * variety
        counts = self.speakers.counts
        if self.within and len(counts) > 1:
            # A speaker with few clips says little of their voice.
            sampled = counts / (counts + 3)
            expected = among + scatter * np.average(1 / counts, weights=sampled)
            found = np.atleast_2d(np.cov(self.speaker_means.T, aweights=sampled))
            evidence += _capped(len(counts) - 1) * _gaussian(expected, found)
        mean_evidence, shift = self._explain_mean(self.mean - centre, among, scatter)
        noise = noise + _trace(strengths) / axes
        return Hypotheses(evidence + mean_evidence, mix, separation, between, noise, _trace(scatter) / axes, shift)

    def _fit(self, mix: np.ndarray, classes: np.ndarray, rays: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The sample's mean log-likelihood under a mixture of round gaussians, each stretched along its ray."""
        x, classes, rays = (values.astype(np.float32) for values in (self.sample, classes, rays))
        variance, stretch = noise.astype(np.float32)[:, None, None], (rays**2).sum(axis=2, keepdims=True)
        along = rays @ x.T - (rays * classes).sum(axis=2, keepdims=True)
        distance = (x**2).sum(axis=1) - 2 * classes @ x.T + (classes**2).sum(axis=2, keepdims=True)
        size = np.log1p(stretch / variance) + x.shape[1] * np.log(variance)
        logs = np.log(mix + RARE, dtype=np.float32)[..., None] - size / 2
        logs = logs - (distance - along**2 / (variance + stretch)) / (2 * variance)
        best = logs.max(axis=1)
        return (np.log(np.exp(logs - best[:, None]).sum(axis=1)) + best).sum(axis=1) / max(len(x), 1)

    def _explain_mean(self, gap: np.ndarray, among: np.ndarray, scatter: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How likely the gap between the target's mean and the mix's is, and the part that is a true displacement."""
        counts = self.speakers.counts
        concentration = np.sum((counts / counts.sum()) ** 2)
        logs, shifts = [], []
        for size, prior in _CORPUS_SHIFTS.items():
            covariance = size**2 * np.eye(gap.shape[1]) + among * concentration + scatter / counts.sum()
            logs.append(np.log(prior) + _gaussian(covariance, gap[:, :, None] * gap[:, None]))
            displacement = size**2 + SPEAKER_SHIFT**2 * concentration
            shifts.append(displacement * np.linalg.solve(covariance, gap[..., None])[..., 0])
        return np.logaddexp.reduce(logs), np.einsum("hs,sha->ha", softmax(np.transpose(logs)), shifts)


def _capped(count: int) -> float:
    return count / (1 + count / _MOST_EVIDENCE)


def _trace(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("hii->h", matrices)


def _gaussian(covariance: np.ndarray, second_moment: np.ndarray) -> np.ndarray:
    return -(np.linalg.slogdet(covariance)[1] + (np.linalg.inv(covariance) * second_moment).sum(axis=(1, 2))) / 2


@dataclass(frozen=True)
class Composition:
    """`mix` is each class's share, and `shift` the displacement of the whole target.

    `trust` is the belief that there is more than one emotion: without that nothing can be learned, so nothing moves.
    `centring` is the share of each speaker's deviation from the target's mean that is voice and not emotion.
    """

    mix: np.ndarray
    shift: np.ndarray
    separation: float
    noise: float
    trust: float
    centring: np.ndarray


class Composer:
    """Weighs the hypotheses once, so that labels can then be taken in at no cost.

    `all_present` says that the user named the classes, so that no subset of them need be tried.
    """

    def __init__(self, cloud: TargetStats, all_present: bool) -> None:
        self._cloud, count = cloud, len(cloud.prototypes)
        subsets = [np.ones(count, bool)] if all_present or count > _MOST_CLASSES_TRIED else cloud.likely_subsets()
        # A subset was the best of many of its size, and its prior pays for that.
        mixes = [(each / each.sum(), _EVEN / len(subsets) / comb(count, int(each.sum()))) for each in subsets]
        nearest = np.argsort(-closeness(cloud.mean, cloud.prototypes))[:_MOST_CLASSES_TRIED]
        for leader in (each for each in range(count) if each in nearest or each == cloud.neutral):
            alone = np.eye(count)[leader]
            prior = (_DOMINATED / count + _MOSTLY_NEUTRAL * (leader == cloud.neutral)) / len(_DOMINANT_SHARES)
            mixes += [(share * alone + (1 - share) * (1 - alone) / (count - 1), prior) for share in _DOMINANT_SHARES]
            mixes.append((alone, _ONE_CLASS / count))
        shares, priors = map(np.array, zip(*mixes, strict=True))
        self._hypotheses = cloud.weigh(shares)
        self._belief = self._hypotheses.evidence + np.log(priors).repeat(len(self._hypotheses.mix) // len(priors))

    def composition(self, label_counts: np.ndarray) -> Composition:
        """Labels show only that a class is there, not its share, because they need not be a random sample."""
        h, cloud = self._hypotheses, self._cloud
        belief = softmax(self._belief + np.log(RARE * 10) * (h.mix == 0) @ np.minimum(label_counts, 3))
        varied = belief * (h.mix.max(axis=1) < 1)
        trust = float(np.interp(varied.sum(), _DOUBTFUL_TO_SURE, (0, 1)))
        varied /= varied.sum() + 1e-300
        # Half-hearted centring harms both kinds of target, so it is done in full or not at all.
        mixed = cloud.within_share > _WITHIN_SHARE and trust * varied @ (1 - h.between) > 0.5
        counts = cloud.speakers.counts
        centring = mixed * (counts > 1) * SPEAKER_SHIFT**2 / (SPEAKER_SHIFT**2 + belief @ h.scatter / counts)
        left = SPEAKER_SHIFT**2 * (1 - np.average(centring, weights=counts))
        return Composition(
            mix=trust * varied @ h.mix + (1 - trust) / len(label_counts),
            shift=trust * varied @ h.shift * counts.sum() ** 2 / (counts.sum() ** 2 + _FEW_CLIPS**2),
            separation=float(trust * varied @ h.separation + 1 - trust),
            noise=float(belief @ h.noise + left),
            trust=trust,
            centring=centring,
        )
