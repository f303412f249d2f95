"""Class names, their usual spellings, and spellings that were probably meant to be another."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from string import ascii_lowercase
from typing import NamedTuple

from emotune.records.errors import CorpusError, OptionError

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
_FEELINGS = frozenset({*EMOTIONS, "positive", "negative"})
_RARE_EMOTIONS = ("boredom", "calm", "disgust", "fear", "surprise")
MAX_CLASSES = 100
Classes = str | Iterable[str] | None
_RARER_BY = 3
_EMOTION_OF = {word: name for name, words in _SPELLINGS.items() for word in (name, *words.split())}
# More, or longer, are not classes but ids or transcripts.
_MOST_LABELS, _LONGEST_LABEL = 300, 40
# One letter makes another word of a shorter one: sad and mad.
_SHORTEST_WORD = 4
_SHORTEST_STEM, _LONGEST_ENDING = 6, 3
# Accents, and punctuation that is not a sign or a decimal mark.
_ORNAMENT = re.compile(r"[\u0300-\u036f\s_\"'`?!*]|[.,;]$|(?<=[^\W\d])-(?=[^\W\d])")


@lru_cache(maxsize=4096)
def canonical_label(text: str) -> str | None:
    """The class that a label names, or None if it is blank. Letter case and spacing never tell classes apart."""
    label = " ".join(unicodedata.normalize("NFC", text).lower().split())
    return _EMOTION_OF.get(label.replace(" ", "_"), label) or None


def parse_classes(classes: Classes) -> tuple[str, ...] | None:
    """Sorted canonical names from a list or from comma-separated text."""
    if classes is None:
        return None
    words = classes.split(",") if isinstance(classes, str) else classes
    names = sorted({name for word in words if (name := canonical_label(word))})
    if len(names) < 2:
        raise OptionError(f"At least two classes are needed, but found {names}. Give them like this: anger,neutral.")
    if len(names) > MAX_CLASSES:
        raise OptionError(f"Found {len(names)} classes, and the limit is {MAX_CLASSES}. Name fewer.")
    return tuple(names)


def is_feeling(label: str | None) -> bool:
    return label in _FEELINGS


def neutral_class(classes: Sequence[object]) -> int | None:
    """The number of the class that most real speech is in, if it is there."""
    return next((number for number, name in enumerate(classes) if name == "neutral"), None)


def rare_classes(classes: Sequence[str]) -> tuple[int, ...]:
    """The numbers of the classes that acted corpora have, but real speech seldom does."""
    return tuple(number for number, name in enumerate(classes) if name in _RARE_EMOTIONS)


class Spelling(NamedTuple):
    """`kind` is "label" or "speaker". The `likely` spelling is the commoner one, or an emotion's usual name."""

    kind: str
    found: str
    clips: int
    likely: str
    likely_clips: int


def label_spellings(counts: Counter[str], known: Iterable[str] = ()) -> list[Spelling]:
    """Labels that differ by punctuation, an accent, one slip of a key, or the ending of a long word.

    The emotions and the `known` classes are never the misspelt side.
    """
    right = list(dict.fromkeys([*EMOTIONS, *known]))
    labels = [name for name, _ in counts.most_common(_MOST_LABELS) if len(name) <= _LONGEST_LABEL]
    ranked = [*right, *(name for name in labels if name not in right)]
    plain = {name: _plain(name) for name in ranked}
    near = {name: {_plain(each) for each in (name, *_slips(name))} for name in ranked[len(right) :]}
    found: dict[str, Spelling] = {}
    for likely, name in combinations(ranked, 2):
        if name not in near or name in found or likely in found:
            continue
        if plain[likely] in near[name] or plain[name] in near.get(likely, ()) or _share_a_stem(name, likely):
            found[name] = Spelling("label", name, counts[name], likely, counts[likely])
    return list(found.values())


def check_labels(where: str, labels: Iterable[str | None], known: Collection[str] = ()) -> None:
    """Refuse labels that cannot all be classes: too many different ones, or a near spelling of another class.

    `known` are the classes of the model, and those that the user named.
    """
    counts = Counter(label for label in labels if label is not None)
    if len(counts) > MAX_CLASSES:
        raise CorpusError(
            f"{where} has {len(counts)} different labels, such as {min(counts)!r}, and the limit is {MAX_CLASSES}. "
            "Name the column that holds the classes with --column label=NAME."
        )
    for _, found, clips, likely, likely_clips in label_spellings(counts, known):
        # Two of the user's own classes that are about as common may well have names that are alike.
        if likely in (*EMOTIONS, *known) or likely_clips >= _RARER_BY * clips:
            raise CorpusError(
                f"{where} has the label {found!r}, which looks like {likely!r}. Correct it, or give "
                f"--map {shlex.quote(f'{found}={likely}')}. If it is a class of its own, name it in --classes."
            )


def speaker_spellings(counts: Counter[str]) -> list[Spelling]:
    """Ids that differ only by letter case, separators or leading zeros. One voice could be on both sides of a split."""
    commonest: dict[tuple[str, ...], str] = {}
    found = []
    for name, clips in counts.most_common():
        parts = tuple(part.lstrip("0") for part in re.findall(r"\d+|[^\d\s_.-]+", name.casefold()))
        if (likely := commonest.setdefault(parts, name)) != name:
            found.append(Spelling("speaker", name, clips, likely, counts[likely]))
    return found


def _plain(label: str) -> str:
    bare = label if label.isascii() and label.isalpha() else _ORNAMENT.sub("", unicodedata.normalize("NFD", label))
    return canonical_label(bare) or label


def _slips(label: str) -> Iterator[str]:
    """The label with a letter dropped, added, replaced or swapped with the next, in any word that is long enough."""
    for word in re.finditer(rf"[^\W\d_]{{{_SHORTEST_WORD},}}", label):
        for at in range(word.start(), word.end() + 1):
            head, tail = label[:at], label[at:]
            yield from (head + letter + tail for letter in ascii_lowercase)
            if at < word.end():
                yield from (head + letter + tail[1:] for letter in ascii_lowercase)
                if len(word[0]) > _SHORTEST_WORD or tail[0] == tail[1:2]:
                    yield head + tail[1:]
            if at < word.end() - 1:
                yield head + tail[1] + tail[0] + tail[2:]


def _share_a_stem(one: str, other: str) -> bool:
    stem = max(_SHORTEST_STEM, max(len(one), len(other)) - _LONGEST_ENDING)
    return (one + other).isalpha() and one[:stem] == other[:stem]
