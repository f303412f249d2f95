"""How clearly Silero's network hears a voice in a clip."""

from enum import IntEnum

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from emotune.audio.activity import CELL, LEAD, cells_of
from emotune.audio.convert import offset_of
from emotune.audio.silero import speech_probabilities

_SHORTEST = 1600
_SILENCE = 1e-3
# Low, because the network doubts whispers and screams. `_is_mechanical` rejects what that lets in.
_LIKELY = 0.2
_CELLS_AT_ONCE = 8
# Half a second of frames of which the network is sure. Barks, cries and music seldom have that.
_SURE, _SURE_FRAMES = 0.9, 16

_LONG_WINDOW, _SHORT_WINDOW = np.hanning(1024), np.hanning(256)
_HOP, _LAG = 512, 3
_MIN_PAIRS, _RUMBLE_BINS = 3, 12
_STEADY_SIMILARITY, _STEADY_LEVEL_RATIO = 0.92, 1.2
_PEAK_BINS, _OUTSIDE_PEAK_SHARE = 3, 0.01


class Voice(IntEnum):
    """NONE rules speech out, and CLEAR settles that there is some. Between them, a better test may decide."""

    NONE = 0
    UNLIKELY = 1
    LIKELY = 2
    CLEAR = 3


def has_speech(samples: np.ndarray) -> bool:
    """Whether 16 kHz samples are likely to hold speech, as far as that can be told without an encoder."""
    return voice_in(samples, Voice.LIKELY) >= Voice.LIKELY


def voice_in(samples: np.ndarray, enough: Voice = Voice.CLEAR) -> Voice:
    """The clearest voice in 16 kHz samples of any level, or the first that is `enough`. Threads may share it."""
    if samples.size < _SHORTEST:
        return Voice.NONE
    silence = _SILENCE * max(samples.max(), -samples.min())
    sound = samples[_quiet_start(samples, silence) : samples.size - _quiet_start(samples[::-1], silence)]
    if sound.size < _SHORTEST:
        return Voice.NONE
    step, voice = _CELLS_AT_ONCE * CELL, Voice.UNLIKELY
    for at in range(0, max(sound.size - LEAD, 1), step):
        part = sound[at : at + LEAD + step]
        cells = cells_of(np.pad(part - offset_of(part), (0, max(LEAD + CELL - part.size, 0))))
        if (voice := max(voice, _voice_in_cells(cells, enough))) >= enough:
            break
    return voice


def _quiet_start(samples: np.ndarray, silence: float) -> int:
    """How many samples come before the first audible one. Looking cell by cell needs no copy of a long clip."""
    for at in range(0, samples.size, CELL):
        if (audible := np.abs(samples[at : at + CELL]) > silence).any():
            return at + int(audible.argmax())
    return samples.size


def _voice_in_cells(cells: np.ndarray, enough: Voice) -> Voice:
    likely, sure = False, 0
    # One at a time, since the first most often settles it.
    for cell in cells:
        (probabilities,) = speech_probabilities(cell[None])
        heard = bool(np.convolve(probabilities, [0.5, 0.5]).max() > _LIKELY)
        likely, sure = likely or (heard and not _is_mechanical(cell)), sure + int((probabilities > _SURE).sum())
        if likely and (enough == Voice.LIKELY or sure >= _SURE_FRAMES):
            return enough
    return Voice.LIKELY if likely else Voice.UNLIKELY


def _is_mechanical(cell: np.ndarray) -> bool:
    """Tones, sweeps and noise can fool the network, but their level or spectrum stands still, or is a single line."""
    frames = sliding_window_view(cell, _LONG_WINDOW.size)[::_HOP]
    spectra = np.abs(np.fft.rfft(frames * _LONG_WINDOW))[:, 3:]
    norms = np.linalg.norm(spectra, axis=1)
    loud = norms > 0.1 * norms.max()
    early = np.flatnonzero(loud[:-_LAG] & loud[_LAG:])
    if early.size < _MIN_PAIRS:
        return True
    # Without the lowest bins, where rumble makes brown noise wander and a level voice hides its changing vowels.
    levels = np.sort(np.linalg.norm(spectra[loud, _RUMBLE_BINS:], axis=1))
    if levels[3 * levels.size // 4] < _STEADY_LEVEL_RATIO * levels[levels.size // 4]:
        return True
    similarity = (spectra[early] * spectra[early + _LAG]).sum(axis=1) / (norms[early] * norms[early + _LAG])
    if np.sort(similarity)[early.size // 2] > _STEADY_SIMILARITY:
        return True
    # A short window, so that a fast sweep stays a line.
    margin = (_LONG_WINDOW.size - _SHORT_WINDOW.size) // 2
    power = np.abs(np.fft.rfft(frames[loud, margin:-margin] * _SHORT_WINDOW)) ** 2
    outside = np.abs(np.arange(power.shape[1]) - power.argmax(axis=1, keepdims=True)) > _PEAK_BINS
    is_broad = (power * outside).sum(axis=1) > _OUTSIDE_PEAK_SHARE * power.sum(axis=1)
    return bool(is_broad.mean() < 0.25)
