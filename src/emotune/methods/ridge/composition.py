"""What a target is made of, inferred without labels.

Centring a corpus or a speaker is the largest gain in adaptation, but it is right only for an even mix of emotions.
So a grid of hypotheses about the mix is weighed by how well each explains the shape of the target's cloud in the
base model's space, and the target is moved by the weighted answer.
"""

from dataclasses import dataclass
from math import comb

import numpy as np

from emotune.methods.ridge.hypotheses import SPEAKER_SHIFT, Cloud
from emotune.methods.ridge.scorer import RARE, closeness, softmax

# The mixes that are tried, and their prior chances.
_DOMINANT_SHARES = (0.5, 0.65, 0.8, 0.9)
_EVEN, _DOMINATED, _MOSTLY_AT_REST, _ONE_CLASS = 0.5, 0.1, 0.15, 0.15
# Beyond this, the hypotheses would take minutes and gigabytes.
_MOST_CLASSES_TRIED = 12
# With this many clips, the target is moved half of the way.
_FEW_CLIPS = 12
# A wrong move on a target of one emotion is costly, so weak belief in variety counts as none.
_DOUBTFUL_TO_SURE = (0.45, 0.78)
# Speakers who differ from each other about as much as their own clips do may each have one emotion.
_WITHIN_SHARE = 0.62


@dataclass(frozen=True)
class Composition:
    """`mix` is each class's share, and `shift` the displacement of the whole target.

    `trust` is the belief that there is more than one emotion: without that nothing can be learned, so nothing moves.
    `centring` is the share of each speaker's deviation from the target's mean that is voice and not emotion.
    """

    mix: np.ndarray
    shift: np.ndarray
    reach: float
    noise: float
    trust: float
    centring: np.ndarray


class Composer:
    """Weighs the hypotheses once, so that labels can then be taken in at no cost.

    `all_present` says that the user named the classes, so that no subset of them need be tried.
    """

    def __init__(self, cloud: Cloud, all_present: bool) -> None:
        self._cloud, count = cloud, len(cloud.prototypes)
        subsets = [np.ones(count, bool)] if all_present or count > _MOST_CLASSES_TRIED else cloud.likely_subsets()
        # A subset was the best of many of its size, and its prior pays for that.
        mixes = [(each / each.sum(), _EVEN / len(subsets) / comb(count, int(each.sum()))) for each in subsets]
        nearest = np.argsort(-closeness(cloud.mean, cloud.prototypes))[:_MOST_CLASSES_TRIED]
        for leader in (each for each in range(count) if each in nearest or each == cloud.resting):
            alone = np.eye(count)[leader]
            prior = (_DOMINATED / count + _MOSTLY_AT_REST * (leader == cloud.resting)) / len(_DOMINANT_SHARES)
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
            reach=float(trust * varied @ h.reach + 1 - trust),
            noise=float(belief @ h.noise + left),
            trust=trust,
            centring=centring,
        )
