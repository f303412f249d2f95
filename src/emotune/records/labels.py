"""Class names and their usual spellings."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from emotune.records.errors import OptionError

_SPELLINGS = {
    "anger": "angry ang",
    "boredom": "bored bor",
    "calm": "calmness cal",
    "disgust": "disgusted dis",
    "fear": "fearful afraid scared fea",
    "happiness": "happy hap joy joyful",
    "neutral": "neu neutrality",
    "sadness": "sad",
    "surprise": "surprised sur pleasant_surprise pleasant_surprised",
}
EMOTIONS = tuple(_SPELLINGS)
_EMOTION_OF = {word: name for name, words in _SPELLINGS.items() for word in (name, *words.split())}


@lru_cache(maxsize=4096)
def canonical_label(text: str) -> str | None:
    """The class that a label names, or None if it is blank. Letter case and spacing never tell classes apart."""
    label = " ".join(unicodedata.normalize("NFC", text).lower().split())
    return _EMOTION_OF.get(label.replace(" ", "_"), label) or None


def parse_classes(classes: str | Iterable[str] | None) -> tuple[str, ...] | None:
    """Sorted canonical names from a list or from comma-separated text."""
    if classes is None:
        return None
    words = classes.split(",") if isinstance(classes, str) else classes
    names = sorted({name for word in words if (name := canonical_label(word))})
    if len(names) < 2:
        raise OptionError(f"At least two classes are needed, but found {names}. Give them like this: anger,neutral.")
    return tuple(names)


def resting_class(classes: Sequence[object]) -> int | None:
    """The number of the class that most real speech is in, if it is there."""
    return next((number for number, name in enumerate(classes) if name == "neutral"), None)
