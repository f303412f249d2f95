"""How much of a speaker's mean, or of the mean of like voices, to take out of a clip."""

from functools import cached_property

import numpy as np

from emotune.methods.ridge.components import without
from emotune.methods.ridge.self_training import centred, pseudo_labels
from emotune.methods.ridge.settings import Settings
from emotune.methods.ridge.speakers import Speakers
from emotune.methods.ridge.voices import LikeVoices, without_emotion


def share_of_speaker_means(scores: np.ndarray, speakers: Speakers, settings: Settings) -> float:
    """The share of the speakers' means that is voice and not emotion.

    Voices move the scores less than emotions do. So where the speakers' means vary about as much as each speaker's
    own clips, speakers differ in emotion, and centring them would remove it.
    """
    deviations = centred(scores - scores.mean(axis=0))
    means, counts = speakers.means(deviations), speakers.counts
    within = np.sum((deviations - means[speakers.of_row]) ** 2) / max(len(scores) - len(speakers), 1) + 1e-9
    between = np.average(np.maximum(np.sum(means**2, axis=1) / within - 1 / counts, 0), weights=counts)
    return _share_of_voice(float(between), settings)


def _share_of_voice(ratio: float, settings: Settings) -> float:
    """From 1 down to 0, as the `ratio` of the variance between speakers to that within them grows."""
    return float(1 / (1 + (ratio / settings.speaker_ratio) ** 8))


class VoiceCentring:
    """Stands in for speaker ids that are missing or tell little. A base without voice `axes` takes nothing out."""

    def __init__(
        self, features: np.ndarray, axes: np.ndarray | None, scores: np.ndarray, sample: np.ndarray, settings: Settings
    ) -> None:
        self._voices = None if axes is None or len(features) < 2 else features[:, : len(axes)] @ axes
        self._deviations, self._sample, self._settings = centred(scores - scores.mean(axis=0)), sample, settings

    @cached_property
    def share(self) -> float:
        """As `share_of_speaker_means`, for the means of like voices."""
        if self._voices is None:
            return 1
        deviations, voices = self._deviations[self._sample], self._voices[self._sample]
        between = np.sum(LikeVoices(voices, np.arange(len(voices))).means(deviations) * deviations)
        return round(_share_of_voice(between / (np.sum(deviations**2) - between + 1e-9), self._settings), 2)

    def taken_out(self, scores: np.ndarray, coordinates: np.ndarray, need: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both, less what each clip shares with like voices, as far as it has `need` of that, up to 1."""
        if self._voices is None or need.sum() < 2:
            return scores, coordinates
        centring, voices = self.share * need[:, None], self._like_voices
        shift = centring * voices.means(self._deviations)
        return scores - shift, without(coordinates, centring * voices.means(coordinates))

    def worth_of_ids(self, speakers: Speakers) -> np.ndarray:
        """For each speaker, up to 1: how far their own mean serves better than that of like voices.

        The mean of a few clips is mostly their emotions and words. An id that many people share holds no voice.
        """
        worth = 1 / (1 + (self._settings.speaker_clips / speakers.counts) ** 4)
        if self._voices is None:
            return worth
        counts = speakers.counts[speakers.of_row, None]
        own = self._residuals * (counts > 1)
        others = (speakers.means(own)[speakers.of_row] * counts - own) / np.maximum(counts - 1, 1)
        likeness = np.sum(own * others) / (np.linalg.norm(own) * np.linalg.norm(others) + 1e-12)
        return worth * np.clip(likeness / self._settings.speaker_likeness, 0, 1)

    @cached_property
    def _residuals(self) -> np.ndarray:
        return without_emotion(np.asarray(self._voices), pseudo_labels(self._deviations, self._settings))

    @cached_property
    def _like_voices(self) -> LikeVoices:
        return LikeVoices(self._residuals, self._sample)
