"""A clip's audio, to be embedded in a report."""

from emotune.records.clips import Clip
from emotune.records.document import Sound
from emotune.records.errors import AudioError

MOST_SECONDS = 15


def sound_of(clip: Clip) -> Sound | str:
    """The start of the clip's own span, as the model heard it. Empty if there is no audio."""
    from emotune.audio.playable import as_wav

    try:
        return Sound(as_wav(clip, MOST_SECONDS)) if clip.vector is None else ""
    except AudioError:
        return ""
