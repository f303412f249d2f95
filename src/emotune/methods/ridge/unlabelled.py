"""Adapting without labels.

Self-training gains much on a target with several emotions, and ruins one that has one emotion or is mostly neutral,
because it splits that into speakers or sentences. So its result is averaged with the base model's, weighted by the
evidence that the groups which it found are emotions.
"""

from typing import NamedTuple

import numpy as np

from emotune.methods.heads import softmax
from emotune.methods.ridge.components import singular_vectors
from emotune.methods.ridge.head import bias_for_share, class_shares
from emotune.methods.ridge.self_training import centred, class_means, self_train, spread
from emotune.methods.ridge.settings import Settings


class Unlabelled(NamedTuple):
    """`scores` (clips, classes), and the `trust`, up to 1, that self-training found emotions."""

    scores: np.ndarray
    trust: float


def adapt_unlabelled(
    fallback: Unlabelled,
    scores: np.ndarray,
    coordinates: np.ndarray,
    prototypes: np.ndarray,
    rare: np.ndarray,
    neutral: int | None,
    within_speakers: float,
    settings: Settings,
) -> Unlabelled:
    """Average the `fallback`, self-training in the common classes, and self-training in all classes.

    `scores` (clips, classes) are the base's, less what is known to be a shift. `within_speakers` is 1 if each speaker's
    clips vary as the target's do, and 0 if it is mainly the speakers who differ.
    """
    candidates = [fallback.scores + _rare_bias(fallback.scores, rare, settings)]
    log_odds, clear = [0.0], [0.0]
    for used in (~rare, np.ones_like(rare))[: 1 + rare.any()]:
        if used.sum() < 2:
            continue
        start = centred(scores[:, used])
        early, last = self_train(start, coordinates, settings)
        evidence = np.array([_log_odds(each.labels, start, prototypes[used], settings) for each in (early, last)])
        shares = softmax(settings.decisiveness * np.array([settings.clear_log_odds, evidence[1]]))
        candidate = scores.copy()
        candidate[:, used] += shares[0] * early.scores + shares[1] * last.scores - start
        candidates.append(candidate + _rare_bias(candidate, ~used, settings))
        log_odds.append(shares @ [evidence.mean(), evidence[1]])
        clear.append(shares[1])
    weights = softmax(np.array(log_odds))
    # Below even odds a weight falls with its square, since a little self-training still splits a mostly neutral target.
    weights[1:] *= min(2 * weights[1:].sum(), 1)
    weights[0] = 1 - weights[1:].sum()
    trust = float(1 - (1 - fallback.trust) * softmax(settings.decisiveness * np.array(log_odds))[0])
    averaged = np.tensordot(weights, np.array(candidates), 1)
    if neutral is not None:
        # Self-training evens out the classes, but real speech is mostly neutral. Only clear emotions may take from
        # that, and only within speakers: a calm voice that always sounds sad also makes a clear group.
        share = class_shares(candidates[0])[neutral]
        held = _prevailing(share, rare) * (1 - weights @ clear * within_speakers)
        averaged[:, neutral] += held * bias_for_share(averaged, neutral, share)
    return Unlabelled(averaged, trust)


def as_conversation(found: Unlabelled, neutral: int, rare: np.ndarray, share: float, settings: Settings) -> Unlabelled:
    """With doubtful clips called neutral, as far as the target is a `share` of segments and holds no clear emotions.

    Clips are often chosen for their emotion, but a whole recording is mostly neutral. To a base that learned from
    actors, lively talk sounds faintly angry or happy.
    """
    scores = found.scores.copy()
    bias = min(bias_for_share(scores, neutral, settings.neutral_share), settings.most_neutral_bias)
    weight = share * (1 - found.trust) ** 2 * _prevailing(class_shares(scores)[neutral], rare)
    scores[:, neutral] += bias * weight / (1 + settings.few_segments / len(scores))
    return found._replace(scores=scores)


def _prevailing(share: float, rare: np.ndarray) -> float:
    """From 0 for a class with an even `share` of the clips, to 1 for one with twice that."""
    return float(np.clip(share * max(np.sum(~rare), 4) - 1, 0, 1))


def _log_odds(labels: np.ndarray, scores: np.ndarray, prototypes: np.ndarray, settings: Settings) -> float:
    """The evidence that the pseudo-labels are emotions."""
    classes = len(prototypes)
    # Groups in noise agree about as one over the root of their number. Under four, a layout is too easy to match.
    agreement = _agreement(labels, scores, prototypes, settings) - settings.chance / min(classes, 2 * classes**0.5)
    # Faint emotions agree little, and their weight must not hang on a few clips. Clear ones leave no doubt,
    # but a strong leaning must still prevail: the groups may be the mild and the strong form of one emotion.
    clarity = min(settings.curvature * max(agreement, 0) ** 2, settings.most_clarity)
    return settings.slope * agreement + clarity - _leaning(scores, settings)


def _leaning(scores: np.ndarray, settings: Settings) -> float:
    """Evidence, in log-odds, that one emotion fills the target: the mean of the centred `scores` is then large."""
    ratio = np.mean(scores.mean(axis=0) ** 2) / spread(scores) ** 2
    return settings.leaning_weight * max(float(ratio) - settings.usual_leaning, 0)


def _agreement(labels: np.ndarray, scores: np.ndarray, prototypes: np.ndarray, settings: Settings) -> float:
    """How well the base bears out the pseudo-labels, up to 1.

    It is the share of the variance in the base's space that they explain (the mean squared canonical correlation),
    times the cubed cosine between the layout of their means and that of the base's prototypes.
    """
    points = singular_vectors(scores - scores.mean(axis=0))[1] * np.sqrt(len(scores))
    explained = labels.mean(axis=0) @ np.sum(class_means(labels, points) ** 2, axis=1) / max(points.shape[1], 1)
    prototypes = prototypes - prototypes.mean(axis=0)
    means = class_means(labels, scores - scores.mean(axis=0)) @ np.linalg.pinv(prototypes.T, 1e-4)
    means -= means.mean(axis=0)
    cosine = np.sum(means * prototypes) / (np.linalg.norm(means) * np.linalg.norm(prototypes) + 1e-12)
    return float((explained - settings.small_sample * len(prototypes) / len(labels)) * max(cosine, 0) ** 3)


def _rare_bias(scores: np.ndarray, rare: np.ndarray, settings: Settings) -> np.ndarray:
    """A bias for each class, that brings the mean probability of the `rare` ones down to what real speech has.

    A class that the base finds in much of the target is likely to be there, and keeps its share.
    """
    shares = softmax(scores).mean(axis=0) + 1e-12
    wanted = settings.rare_share + 1 / len(scores) + settings.rare_release * shares**3
    bias = np.zeros(len(rare))
    for _ in range(4 * rare.any()):
        bias = np.minimum(bias + rare * np.log(wanted / shares), 0)
        shares = softmax(scores + bias).mean(axis=0) + 1e-12
    return bias
