"""Kaldi data folders: wav.scp, and optionally segments, utt2spk, reco2file_and_channel and our own utt2emo."""

import os
import re
from collections import Counter

from emotune.formats.locate import locate
from emotune.formats.table_clips import clips_of
from emotune.formats.tables.limits import lines, read_text
from emotune.formats.tables.table import Table
from emotune.records.clips import Corpus, ReadOptions
from emotune.records.errors import CorpusError

_SIDE_FILES = ("segments", "utt2spk", "utt2emo", "reco2file_and_channel")
_NOT_A_FILE = re.compile(r"\|.*|.*\||-|.*\.ark:\d+")
_ROLES = ("path", "start", "end", "label", "speaker", "channel")


def inputs(index: str) -> list[str]:
    return [os.path.join(os.path.dirname(index), name) for name in _SIDE_FILES]


def read(index: str, options: ReadOptions) -> Corpus:
    recordings = _entries(index)
    if not recordings:
        raise CorpusError(f"{index} lists no recordings. Each line needs an id and the path of an audio file.")
    for name, entry in recordings.items():
        if _NOT_A_FILE.fullmatch(entry) or not entry:
            raise CorpusError(
                f"{index}: recording {name!r} is {entry[:100]!r}, not the path of an audio file. Commands are never "
                "run and archives are not read. Give the file's own path: any usual audio format will do."
            )
    folder = os.path.dirname(index)
    # Recipes run two folders above their data, as in data/train.
    above = [os.path.join(folder, *[".."] * steps) for steps in (2, 1)]
    paths = dict(zip(recordings, locate(list(recordings.values()), index, options.root, above), strict=True))

    segments_file = inputs(index)[0]
    segments, speakers, labels, sides = (_entries(path) if os.path.isfile(path) else {} for path in inputs(index))
    if all(speaker == utterance for utterance, speaker in speakers.items()):
        speakers = {}  # Kaldi's way to say that speakers are unknown.
    calls = {name: side.rpartition(" ")[0] for name, side in sides.items() if name in paths}
    files = Counter(call for call, _ in {(call, paths[name]) for name, call in calls.items()})
    sides = {name: sides[name] for name, call in calls.items() if files[call] == 1}  # Else each side has its own file.
    for name, entries in (("utt2spk", speakers), ("utt2emo", labels)):
        if entries and entries.keys().isdisjoint(segments or recordings):
            raise CorpusError(
                f"{os.path.join(folder, name)} shares no id with {segments_file if segments else index}; "
                f"its first is {next(iter(entries))[:100]!r}. Use the same utterance ids in both."
            )
    rows = []
    for utterance, segment in (segments or recordings).items():
        recording, *span = segment.split() or [""] if segments else (utterance, "", "")
        side = sides.get(recording, "").rpartition(" ")[2]
        if len(span) == 3 and span[2] in set("01234567"):
            side = str(int(span.pop()) + 1)  # Kaldi counts channels from 0.
        if recording not in paths or len(span) != 2:
            raise CorpusError(
                f"{segments_file}: {utterance!r} is followed by {segment[:100]!r}. "
                "It needs a recording of wav.scp, a start and an end."
            )
        rows.append((paths[recording], *span, labels.get(utterance, ""), speakers.get(utterance, ""), side))
    columns = [list(column) for column in zip(*rows, strict=True)]
    table = Table(segments_file if segments else index, list(_ROLES), columns)
    roles = {role: column for column, role in enumerate(_ROLES)}
    clips = clips_of(table, roles, range(len(table)), columns[0], options)
    return Corpus(os.path.basename(os.path.abspath(folder)), tuple(clips), "Kaldi", notes=tuple(table.notes))


def _entries(path: str) -> dict[str, str]:
    """Each line's id, and the rest of the line."""
    entries: dict[str, str] = {}
    for number, line in enumerate(lines(read_text(path)), 1):
        if fields := line.split(maxsplit=1):
            value = "".join(fields[1:]).strip().replace("\t", " ")
            if entries.setdefault(fields[0], value) != value:
                raise CorpusError(f"{path}, line {number}: the id {fields[0][:100]!r} is there twice. Make ids unique.")
    return entries
