"""Speaker turns or labels from a file of annotations, whose format is told from its content."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath, PureWindowsPath

from emotune.formats.cells import MISSING, labeller, why_not_a_class
from emotune.formats.locate import find_audio, locate
from emotune.formats.tables.limits import lines, read_text
from emotune.formats.timeline import elan, textgrid
from emotune.formats.timeline.turns import GUESSES, UNNAMED, Tier, Turn, checked, speaker_id, turns_of_tiers
from emotune.records.clips import Clip, Corpus, ReadOptions
from emotune.records.errors import CorpusError
from emotune.records.files import PathLike
from emotune.records.labels import is_feeling

_REMEDY = "Give an RTTM file with SPEAKER lines, an EAF file, or a TextGrid saved as text, with labelled intervals."
_OTHER_FORMATS = {
    "a binary TextGrid": r"\AooBinaryFile",
    "WebVTT subtitles": r"\AWEBVTT",
    "SubRip (SRT) subtitles": r"^[\d:,.]+ --> ",
    "a Transcriber (TRS) file": r"<Trans\b",
    "a CHAT transcript": r"^@Begin",
    "JSON": r"\A\s*[\[{]",
    "an Audacity label track": r"\A[\d.,]+\t[\d.,]+\t",
    "an STM or CTM transcript": r"^\S+ [\dAB] (\S+ )?\d+\.\d+ \d+\.\d+ ",
}
# Files that were joined can have a byte order mark before any line.
_SPEAKER_LINE = re.compile(r"\s*[^\s;#]{0,20}SPEAKER", re.IGNORECASE)
_SIDES = {"A": 1, "B": 2, "C": 3, "D": 4, "L": 1, "R": 2, "LEFT": 1, "RIGHT": 2}


def read_turns(file: PathLike, recording: str, tiers: Sequence[str] = ()) -> list[Turn]:
    """The turns of `recording` in an RTTM, TextGrid or EAF file. `tiers` chooses among those of the last two."""
    text = _text(path := os.fspath(file))
    opening = text[:2000]
    if (found := _tiers(text, path, recording, tiers)) is not None:
        turns = turns_of_tiers(found, path, tiers)
    else:
        for format, pattern in _OTHER_FORMATS.items():
            if re.search(pattern, opening, re.MULTILINE) and "<NA>" not in opening:
                raise CorpusError(f"{path}: found {format}, from which turns are not read. {_REMEDY}")
        turns = _parse_rttm(text, path, recording)
    if not turns:
        raise CorpusError(f"{path} holds no turns. {_REMEDY}")
    if re.search("[\udc80-\udcff]", "".join({turn.speaker or "" for turn in turns})):
        raise CorpusError(f"{path}: a speaker's name is not in UTF-8 or UTF-16. Save the file again as UTF-8.")
    return turns


def read_labels(path: str, options: ReadOptions) -> Corpus:
    """The labelled intervals of a TextGrid or EAF file, as clips of the recording that it names or is named after."""
    wanted = [name for name in options.columns.get("label", "").split(",") if name]
    if (tiers := _tiers(_text(path), path, path, wanted)) is None:
        raise CorpusError(f"{path} is neither a TextGrid saved as text nor an EAF file. Save it again as one.")
    guesses, recording, channels = _guesses(tiers, path)
    label = labeller(options.labels)
    chosen = [
        tier
        for tier in tiers
        if (
            tier.name in wanted
            if wanted
            else tier.name in channels
            or 2 * sum(is_feeling(label(i.text)) for i in tier.intervals) > len(tier.intervals)
        )
    ]
    if not any(tier.intervals for tier in chosen):
        names = [tier.name for tier in tiers if not tier.name.startswith(GUESSES)]
        raise CorpusError(
            f"{path}: found no labels in the tiers {names[:20]}. Name them with --column label=TIER,TIER."
        )
    stem = os.path.splitext(os.path.basename(path))[0]
    (audio,) = (recording and find_audio([recording], path, options.root)) or locate([stem], path, options.root)
    with open(audio, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    clips, unchanged = [], 0
    for tier in chosen:
        lane = tier.participant or re.sub(r" \(\d+\)$", "", tier.name)
        speaker = (
            None
            if lane.lower().rstrip("s") in (UNNAMED, "label")
            else speaker_id(lane, os.path.basename(audio), digest)
        )
        channel = channels.get(tier.name) or (int(found[1]) if (found := re.match(r"channel (\d+)", lane)) else None)
        for start, end, text in tier.intervals:
            is_guess = any(start <= time <= end for time in guesses.get(f"{tier.name}: {text}", ()))
            if (name := label(text)) and (kind := why_not_a_class(name)):
                raise CorpusError(
                    f"{path}, at {start:g} s: {text[:60]!r} is {kind}, not a class. Correct it, or give --map."
                )
            checked(Turn(start, end), path)
            clips.append(Clip(audio, None if is_guess else name, speaker, start, end, channel=channel))
            unchanged += is_guess
    note = (
        f"{path}: {unchanged:,} of its labels are a model's guesses, so those clips count as unlabelled. To confirm "
        f"one, remove its mark from the tier '{GUESSES}'. To confirm all, remove all of that tier's marks."
    )
    return Corpus(
        stem, tuple(sorted(clips, key=lambda clip: clip.start or 0)), "annotations", notes=(note,) * bool(unchanged)
    )


def _guesses(tiers: Sequence[Tier], path: str) -> tuple[dict[str, list[float]], str, dict[str, int | None]]:
    """From the tier that `tiers_of` wrote: the times of each mark, the recording, and the other tiers' channels."""
    marks: dict[str, list[float]] = defaultdict(list)
    for tier in tiers:
        if tier.name.startswith(GUESSES):
            for interval in tier.intervals:
                marks[interval.text].append(interval.start)
            try:
                about = json.loads(tier.name.removeprefix(GUESSES))
                return marks, str(about["recording"]), {k: v and int(v) for k, v in about["channels"].items()}
            except ValueError, LookupError, TypeError, AttributeError, RecursionError:
                raise CorpusError(f"{path}: the name of the tier '{GUESSES}' was changed. Restore it.") from None
    return marks, "", {}


def _text(path: str) -> str:
    try:
        return read_text(path)
    except OSError as error:
        raise CorpusError(f"Cannot read {path}: {error.strerror}. Give an RTTM, TextGrid or EAF file.") from error


def _tiers(text: str, path: str, recording: str, wanted: Sequence[str]) -> list[Tier] | None:
    if re.search('"(ooTextFile|Praat chronological)', text[:2000]):
        return textgrid.parse(text, path)
    return elan.parse(text, path, recording, wanted) if "<ANNOTATION_DOCUMENT" in text[:2000] else None


def _parse_rttm(text: str, path: str, recording: str) -> list[Turn]:
    """The turns of `recording` in NIST's RTTM: type, recording, channel, onset, duration, two unused fields, speaker.

    A file that describes only one recording may call it anything.
    """
    turns: dict[str, list[Turn]] = defaultdict(list)
    for number, line in enumerate(lines(text), 1):
        if _SPEAKER_LINE.match(line):
            name, turn = _parse_line(line, f"{path}, line {number}")
            turns[name].append(turn)
    if len(turns) <= 1:
        return _counted_from_1(next(iter(turns.values()), []))
    file = PurePath(recording)
    matching = [name for name in turns if PureWindowsPath(name).name in (file.name, file.stem)]
    if len(matching) != 1:
        raise CorpusError(
            f"{path} describes {len(turns)} recordings ({', '.join(list(turns)[:5])}), and not exactly one is named "
            f"{file.stem!r}. Keep only the lines of this recording."
        )
    return _counted_from_1(turns[matching[0]])


def _counted_from_1(turns: list[Turn]) -> list[Turn]:
    """Some tools count channels from 0."""
    if all(turn.channel != 0 for turn in turns):
        return turns
    return [turn if turn.channel is None else turn._replace(channel=turn.channel + 1) for turn in turns]


def _parse_line(line: str, where: str) -> tuple[str, Turn]:
    fields = line.split()
    # Tools write names with spaces in them unquoted, so fields are found from the first unused one.
    unused = fields.index("<NA>", 5) if "<NA>" in fields[5:] else 5
    try:
        onset, duration = (float(field.replace(",", ".")) for field in fields[unused - 2 : unused])
        channel, (name, *rest) = fields[unused - 3], fields[unused + 2 :]
    except ValueError, IndexError:
        raise CorpusError(
            f"{where}: found {line.strip()[:80]!r}. Write turns like this: "
            "SPEAKER call 1 12.5 3.2 <NA> <NA> anna <NA> <NA>"
        ) from None
    speaker = " ".join([name, *rest[: rest.index("<NA>") if "<NA>" in rest[:-2] else -2]])
    number = int(channel) if channel.isdecimal() and len(channel) < 4 else _SIDES.get(channel.upper())
    turn = Turn(onset, round(onset + duration, 6), None if speaker in MISSING else speaker, number)
    return " ".join(fields[1 : unused - 3]), checked(turn, where)
