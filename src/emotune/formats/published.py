"""Published corpora, recognised from the names of their files. To add one, add a line to `LAYOUTS`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from emotune.records.clips import Corpus

UNKNOWN_TERMS = "not established"


class Layout(NamedTuple):
    """`pattern` matches the end of a path, less any extension. `emotions` gives the label for each code in it."""

    name: str
    terms: str
    pattern: str
    emotions: Mapping[str, str]


def _codes(text: str) -> dict[str, str]:
    """From "code=label" pairs. A word alone is its own label."""
    return {word.partition("=")[0].lower(): word.rpartition("=")[2] for word in text.split()}


LAYOUTS = (
    Layout(
        "EmoDB",
        "CC BY 4.0",
        r"(?P<speaker>0[389]|1[0-6])[ab]\d\d<emotion>[a-z]",
        _codes("W=anger L=boredom E=disgust A=fear F=happiness T=sadness N=neutral"),
    ),
    Layout(
        "RAVDESS",
        "CC BY-NC-SA 4.0",
        r"0[13]-0[12]-<emotion>-0[12]-0[12]-0[12]-(?P<speaker>[0-2]\d)",
        _codes("01=neutral 02=calm 03=happiness 04=sadness 05=anger 06=fear 07=disgust 08=surprise"),
    ),
    Layout(
        "nEMO",
        "CC BY-NC-SA 4.0",
        r"(?P<speaker>[A-Z]{2}0)_<emotion>_\d+",
        _codes("anger fear happiness neutral sadness surprised"),
    ),
    Layout(
        "CASIA",
        UNKNOWN_TERMS,
        r"(?P<speaker>liuchan(?:hg|g)|wangzhe|zhaoquanyin|zhaozuoxiang)/<emotion>/\d+",
        _codes("angry fear happy neutral sad surprise"),
    ),
    Layout(
        "URDU",
        "research only",
        r"(?P<speaker>S[MF]\d+)_F\d+_<emotion>\d+",
        _codes("A=anger H=happiness N=neutral S=sadness"),
    ),
    Layout(
        "eNTERFACE'05",
        UNKNOWN_TERMS,
        r"subject (?P<speaker>\d+)/<emotion>/(?:sentence \d/)?s_?\d+_[^/]+",
        _codes("anger disgust fear happiness sadness surprise"),
    ),
    Layout(
        "CREMA-D",
        "ODbL 1.0",
        r"(?P<speaker>10\d\d)_[A-Z]{3}_<emotion>_(?:LO|MD|HI|XX?)",
        _codes("ANG=anger DIS=disgust FEA=fear HAP=happiness NEU=neutral SAD=sadness"),
    ),
    Layout(
        "SAVEE",
        UNKNOWN_TERMS,
        r"(?P<speaker>DC|JE|JK|KL)[_/]<emotion>\d\d",
        _codes("a=anger d=disgust f=fear h=happiness n=neutral sa=sadness su=surprise"),
    ),
    Layout(
        "TESS",
        UNKNOWN_TERMS,
        r"(?P<speaker>[OY]AF)_[a-z]+_<emotion>",
        _codes("angry disgust fear happy neutral sad ps=surprise"),
    ),
    Layout(
        "EMOVO",
        UNKNOWN_TERMS,
        r"<emotion>-(?P<speaker>[fm][1-3])-[bdln]\d",
        _codes("dis=disgust gio=happiness neu=neutral pau=fear rab=anger sor=surprise tri=sadness"),
    ),
)


class Found(NamedTuple):
    layout: Layout
    label: str
    speaker: str


def recognise(paths: Sequence[str]) -> list[Found | None]:
    """What each path's name says. The list is empty unless some layout's names are there in numbers."""
    tails = ["/" + path[-100:].replace("\\", "/") for path in paths[:: len(paths) // 500 + 1]]
    present = []
    for layout in LAYOUTS:
        pattern = layout.pattern.replace("<emotion>", f"(?P<emotion>{'|'.join(layout.emotions)})")
        search = re.compile(rf"/{pattern}(?:\.\w+)?$", re.IGNORECASE | re.ASCII).search
        # One name in a large folder may be chance.
        if sum(1 for tail in tails if search(tail)) >= min(len(tails) / 2, 5):
            present.append((layout, search))
    if not present:
        return []

    def read(path: str) -> Found | None:
        tail = "/" + path[-100:].replace("\\", "/")
        for layout, search in present:
            if match := search(tail):
                # Two corpora can use the same id for different people.
                speaker = match["speaker"] if len(present) == 1 else f"{layout.name}:{match['speaker']}"
                return Found(layout, layout.emotions[match["emotion"].lower()], speaker)
        return None

    return [read(path) for path in paths]


def describe(found: Iterable[Found | None]) -> tuple[str, str | None]:
    """The names and the terms of the corpora that were found."""
    terms = {each.layout.name: each.layout.terms for each in found if each}
    return " + ".join(terms), "; ".join(dict.fromkeys(terms.values())) or None


def with_published(corpus: Corpus, *, speakers: bool) -> Corpus:
    """Give the clips of a published corpus its terms and, if asked, its speakers. Labels stay the table's."""
    found = recognise([clip.path for clip in corpus.clips])
    published, terms = describe(found)
    if not published:
        return corpus
    clips = corpus.clips
    if speakers and all(found):
        clips = tuple(clip._replace(speaker=each.speaker) for clip, each in zip(clips, found, strict=True) if each)
    return Corpus(corpus.name, clips, f"{published} ({corpus.layout})", corpus.terms or terms, corpus.columns)
