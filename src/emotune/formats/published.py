"""Published corpora, recognised from the names of their files. To add one, add a line to `LAYOUTS`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from emotune.formats.cells import labeller
from emotune.records.clips import Corpus
from emotune.records.labels import canonical_label

UNKNOWN_TERMS = "not established"
IEMOCAP = "IEMOCAP"
# MELD numbers its dialogues from 0 in each split, so only the table's name tells which folder it describes.
MELD_FOLDERS = {"train": "train_splits", "dev": "dev_splits_complete", "test": "output_repeated_splits_test"}


class Layout(NamedTuple):
    """`pattern` matches the end of a path, less any extension. `emotions` gives the label for each code.

    The codes stand in the names if the pattern has <emotion>, and otherwise in the tables that `labels_in` describes.
    Where other corpora borrow the form of the names, `lookalike` matches that form. Names that anyone might choose
    must show `least_emotions` different codes. Where some names could also be another corpus's, at least one must
    match `telltale`.
    """

    name: str
    terms: str
    pattern: str
    emotions: Mapping[str, str]
    lookalike: str | None = None
    least_emotions: int = 0
    labels_in: str | None = None
    telltale: str = ""


def _codes(text: str) -> dict[str, str]:
    """From "code=label" pairs. A word alone is its own label."""
    return {word.partition("=")[0].lower(): word.rpartition("=")[2] for word in text.split()}


LAYOUTS = (
    Layout(
        "EmoDB",
        "CC BY 4.0",
        r"(?P<speaker>0[389]|1[0-6])(?:a0[12457]|b0[1239]|b10)<emotion>[a-f]",
        _codes("W=anger L=boredom E=disgust A=fear F=happiness T=sadness N=neutral"),
        lookalike=r"\d\d[a-z]\d\d[a-z]{2}",
    ),
    Layout(
        "RAVDESS",
        "CC BY-NC-SA 4.0",
        r"0[13]-0[12]-<emotion>-0[12]-0[12]-0[12]-(?P<speaker>[01]\d|2[0-4])",
        _codes("01=neutral 02=calm 03=happiness 04=sadness 05=anger 06=fear 07=disgust 08=surprise"),
        lookalike=r"\d\d(?:-\d\d){6}",
    ),
    Layout(
        "BanglaSER",
        "CC BY 4.0",
        r"0[13]-01-<emotion>-0[12]-0[1-3]-0[1-3]-(?P<speaker>[0-2]\d|3[0-4])",
        _codes("01=happiness 02=sadness 03=anger 04=surprise 05=neutral"),
        lookalike=r"\d\d(?:-\d\d){6}",
        # RAVDESS has two sentences and 24 actors.
        telltale=r"-03-\d\d-(?:2[5-9]|3\d)(?:\.\w+)?$",
    ),
    Layout(
        "nEMO",
        "CC BY-NC-SA 4.0",
        r"(?P<speaker>(?:EB|IC|KD|KS|MK|MP|SM|TP|WR)0)_<emotion>_\d+",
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
        r"(?P<speaker>10\d\d)_(?:IEO|TIE|IOM|IWW|TAI|MTI|IWL|ITH|DFA|ITS|TSI|WSI)_<emotion>_(?:LO|MD|HI|XX?)",
        _codes("ANG=anger DIS=disgust FEA=fear HAP=happiness NEU=neutral SAD=sadness"),
    ),
    Layout(
        "SAVEE",
        UNKNOWN_TERMS,
        r"(?P<speaker>DC|JE|JK|KL)[_/]<emotion>\d\d",
        _codes("a=anger d=disgust f=fear h=happiness n=neutral sa=sadness su=surprise"),
        lookalike=r"[a-z]{2}[_/][a-z]{1,2}\d\d",
        least_emotions=4,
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
    Layout(
        "ESD",
        UNKNOWN_TERMS,
        r"(?P<speaker>00[0-2]\d)/<emotion>/(?:(?:train|evaluation|test)/)?(?P=speaker)_\d{6}",
        _codes("angry happy neutral sad surprise"),
    ),
    Layout(
        IEMOCAP,
        UNKNOWN_TERMS,
        # The first letter tells who wore the markers, and the last who speaks.
        r"(?P<speaker>Ses0[1-5])[FM]_(?:impro|script)\d\d[a-z]?(?:_\d[a-z]?)?_(?P<sex>[FM])\d{3}",
        _codes("fru=frustration exc=excitement oth="),
        labels_in="each session's dialog/EmoEvaluation folder",
    ),
    Layout(
        "MSP-Podcast",
        UNKNOWN_TERMS,
        r"MSP-PODCAST_\d{4}_\d{4}(?:_\d{4})?",
        _codes("A=anger S=sadness H=happiness U=surprise F=fear D=disgust C=contempt N=neutral O= X="),
        labels_in="Labels/labels_consensus.csv",
    ),
    Layout(
        "MELD",
        UNKNOWN_TERMS,
        rf"(?:{'|'.join(MELD_FOLDERS.values())})/dia\d+_utt\d+",
        {},
        labels_in="train_sent_emo.csv, dev_sent_emo.csv and test_sent_emo.csv",
    ),
)


class Found(NamedTuple):
    layout: Layout
    label: str | None
    speaker: str | None


def recognise(paths: Sequence[str]) -> list[Found | None]:
    """What each path's name says. The list is empty unless the names are good evidence of some layout."""
    if not (present := _present(paths)):
        return []

    def read(path: str) -> Found | None:
        for layout, pattern in present:
            if match := pattern.search(_tail(path)):
                parts = match.groupdict()
                speaker = parts.get("speaker", "") + parts.get("sex", "")
                if speaker and len(present) > 1:  # Two corpora can use the same id for different people.
                    speaker = f"{layout.name}:{speaker}"
                return Found(layout, layout.emotions.get(parts.get("emotion", "").lower()), speaker or None)
        return None

    return [read(path) for path in paths]


def with_codes(label_map: Mapping[str, str], paths: Sequence[str]) -> dict[str, str]:
    """The user's label map, and below it the codes in the tables of the corpora that the paths are from."""
    label, mapped = labeller(label_map), set(map(canonical_label, map(str, label_map)))
    codes = {
        code: label(name) or ""
        for layout, _ in _present(paths)
        if layout.labels_in
        for code, name in layout.emotions.items()
        if code not in mapped
    }
    return {**codes, **label_map}


def _present(paths: Sequence[str]) -> list[tuple[Layout, re.Pattern[str]]]:
    tails = list(map(_tail, paths[:: len(paths) // 500 + 1]))
    present = []
    for layout in LAYOUTS:
        pattern = _ending(layout.pattern.replace("<emotion>", f"(?P<emotion>{'|'.join(layout.emotions)})"))
        matches = list(filter(None, map(pattern.search, tails)))
        if not matches or len(matches) < min(len(tails) / 2, 5):
            continue  # One name in a large folder may be chance.
        if not any(re.search(layout.telltale, match[0]) for match in matches):
            continue
        alike = len(list(filter(_ending(layout.lookalike).search, tails))) if layout.lookalike else 0
        emotions = {match.groupdict().get("emotion") for match in matches}
        # A few odd names are strays. More show another corpus, whose codes mean other things.
        if alike <= 1.2 * len(matches) and len(emotions) >= layout.least_emotions:
            present.append((layout, pattern))
    return present


def _tail(path: str) -> str:
    return "/" + path[-100:].replace("\\", "/")


def _ending(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"/{pattern}(?:\.\w+)?$", re.IGNORECASE | re.ASCII)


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
    if speakers:
        clips = tuple(
            clip._replace(speaker=each.speaker) if each else clip for clip, each in zip(clips, found, strict=True)
        )
    return replace(corpus, clips=clips, layout=f"{published} ({corpus.layout})", terms=corpus.terms or terms)
