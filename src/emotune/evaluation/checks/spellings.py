"""Labels and speaker ids that were probably meant to be the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from string import ascii_lowercase
from typing import NamedTuple

from emotune.records.labels import EMOTIONS, canonical_label

# More, or longer, are not classes but ids or transcripts.
_MOST_LABELS, _LONGEST_LABEL = 300, 40
# One letter makes another word of a shorter one: sad and mad.
_SHORTEST_WORD = 4
_SHORTEST_STEM, _LONGEST_ENDING = 6, 3
# Accents, and punctuation that is not a sign or a decimal mark.
_ORNAMENT = re.compile(r"[\u0300-\u036f\s_\"'`?!*]|[.,;]$|(?<=[^\W\d])-(?=[^\W\d])")


class Spelling(NamedTuple):
    """`kind` is "label" or "speaker". The `likely` spelling is the commoner one, or an emotion's usual name."""

    kind: str
    found: str
    clips: int
    likely: str
    likely_clips: int


def label_spellings(counts: Counter[str]) -> list[Spelling]:
    """Labels that differ by punctuation, an accent, one slip of a key, or the ending of a long word."""
    labels = [name for name, _ in counts.most_common(_MOST_LABELS) if len(name) <= _LONGEST_LABEL]
    ranked = [*EMOTIONS, *(name for name in labels if name not in EMOTIONS)]
    plain = {name: _plain(name) for name in ranked}
    near = {name: {_plain(each) for each in (name, *_slips(name))} for name in ranked[len(EMOTIONS) :]}
    found: dict[str, Spelling] = {}
    for likely, name in combinations(ranked, 2):
        if name not in near or name in found or likely in found:
            continue
        if plain[likely] in near[name] or plain[name] in near.get(likely, ()) or _share_a_stem(name, likely):
            found[name] = Spelling("label", name, counts[name], likely, counts[likely])
    return list(found.values())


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
