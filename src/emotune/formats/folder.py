"""A folder of recordings, labelled by a published layout or by the names of the folders that hold them."""

import os
import re
from collections.abc import Collection, Sequence

from emotune.formats.cells import Labeller, labeller, means_no_label, why_not_a_class
from emotune.formats.published import IEMOCAP, Found, describe, recognise, with_codes
from emotune.formats.tables.limits import read_text
from emotune.records.clips import Clip, Corpus, ReadOptions
from emotune.records.labels import is_feeling

_IEMOCAP_DIALOGUE = re.compile(r"(^|/)dialog/(wav|avi)/.*Ses0[1-5][FM]_[^/]+$")
_IEMOCAP_RATING = re.compile(r"^\[[\d. -]+\]\s+(Ses\w+)\s+(\w+)", re.MULTILINE)
_CONTAINER_WORD = (
    "wav|wave|flac|mp3|m4a|ogg|opus|audio|video|sound|speech|voice|clip|file|data|dataset|corpus|sample|recording|"
    "segment|chunk|utterance|call|media|raw|processed|clean|cleaned|converted|resampled|original|mono|stereo|all|"
    "train|training|test|testing|dev|development|val|valid|validation|eval|evaluation|set|split|source|target|"
    "label+ed|input|output|new|old|folder|untitled|backup|copy|archive|tmp|temp|misc|extra|k|khz|hz"
)
_CONTAINER = re.compile(rf"[\W\d_]*(?:(?:{_CONTAINER_WORD})s?[\W\d_]*)+")
_SPEAKER = re.compile(
    r"(speaker|spkr?|actor|subj(ect)?|sub|participant|talker|person|user|patient)(\d+|[ _-].+)|(s|p|f|m|id)[_-]?\d+"
)
# Dates, and members of a series such as day1 or batch_02.
_SERIAL = re.compile(r"(?!class|label|emotion|level|cat)[^\W\d]*[ _-]?\d+([\W_]+\d+)*")


def read_folder(folder: str, files: Sequence[str], options: ReadOptions) -> Corpus:
    """`files` are the recordings, relative to the folder."""
    # IEMOCAP has each dialogue whole as well as in turns, and the same speech must not count twice.
    files = [file for file in files if not _IEMOCAP_DIALOGUE.search(file)] or files
    absolute = os.path.abspath(folder)
    paths = [f"{absolute}/{file}" for file in files]
    label = labeller(options.labels)
    directories = [file.rpartition("/")[0] for file in files]
    names = read_folder_names(set(directories), label)
    labels = [label(names[directory][0]) for directory in directories]
    speakers = [names[directory][1] for directory in directories]
    layout = "folder per label" if any(labels) else "folder"

    found = recognise(paths)
    published, terms = describe(found)
    notes = []
    if published:
        layout = published
        sorted_by_user = _sorted_by_user(labels, found)
        ratings, coded = _iemocap_ratings(paths, found), labeller(with_codes(options.labels, paths))
        for index, each in enumerate(found):
            if each and each.speaker:
                speakers[index] = each.speaker
            if sorted_by_user or is_unlabelled(directories[index], label):
                continue
            if each and (name := each.label or ratings.get(os.path.splitext(os.path.basename(files[index]))[0])):
                labels[index] = coded(name)
            elif not is_feeling(labels[index]):
                labels[index] = None
        if not any(labels):
            tables = {each.layout.name: each.layout.labels_in for each in found if each and each.layout.labels_in}
            notes = [
                f"These clips of {name} have no labels. The corpus keeps them in {place}."
                for name, place in tables.items()
            ]

    prefix = "" if folder == "." else os.path.join(folder, "")
    clips = (
        Clip(prefix + file.replace("/", os.sep), name, speaker)
        for file, name, speaker in zip(files, labels, speakers, strict=True)
    )
    return Corpus(os.path.basename(absolute), tuple(clips), layout, terms, notes=tuple(notes))


def _iemocap_ratings(paths: Sequence[str], found: Sequence[Found | None]) -> dict[str, str]:
    """The agreed code of each turn, from the files that the corpus has beside its sentences/wav folders."""
    folders = {
        os.path.dirname(path) for path, each in zip(paths, found, strict=True) if each and each.layout.name == IEMOCAP
    }
    ratings: dict[str, str] = {}
    for folder in folders:
        session, _, dialogue = folder.replace(os.sep, "/").rpartition("/sentences/wav/")
        if session and os.path.isfile(file := f"{session}/dialog/EmoEvaluation/{dialogue}.txt"):
            ratings.update(_IEMOCAP_RATING.findall(read_text(file)))
    return ratings


def _sorted_by_user(labels: Sequence[str | None], found: Sequence[Found | None]) -> bool:
    """Whether the folders of a published corpus are classes: they name feelings, or each gathers several of them."""
    placed = [(name, each.label) for name, each in zip(labels, found, strict=True) if each and name]
    if len(placed) < 0.8 * sum(map(bool, found)):
        return False
    pairs, folders = set(placed), {name for name, _ in placed}
    return any(map(is_feeling, folders)) or len(folders) < len(pairs) == len({code for _, code in pairs})


def is_unlabelled(directory: str, label: Labeller) -> bool:
    """Whether a folder on the way sets its clips aside. NA can be a speaker's initials."""
    return any(means_no_label(part) and not label(part) for part in directory.split("/") if part not in ("", "NA"))


def read_folder_names(directories: Collection[str], label: Labeller) -> dict[str, tuple[str | None, str | None]]:
    """The folder that names the class and the one that names the speaker, for each relative directory."""
    levels, speakers = {}, {}
    for directory in directories:
        parts = [part for part in directory.split("/") if part]
        named = [part for part in parts if label(part) != part.lower() or not _is_other(part.lower())]
        levels[directory] = [] if is_unlabelled(directory, label) else named
        speakers[directory] = next((part for part in parts if _SPEAKER.fullmatch(part.lower())), None)
    depths = [depth for named in levels.values() for depth, part in enumerate(named) if is_feeling(label(part))]
    depth = max(set(depths), key=depths.count) if depths else None

    names: dict[str, tuple[str | None, str | None]] = {}
    for directory, named in levels.items():
        felt = [part for part in named if is_feeling(label(part))]
        folder = felt[0] if felt else named[-1] if named and depth is None else None
        if not felt and depth is not None and depth < len(named):
            folder = named[depth]  # The user's own class, beside the usual ones.
        speaker = speakers[directory]
        if speaker is None and folder is not None and depth:
            speaker = named[max(named.index(folder) - 1, 0)] if named[0] != folder else None
        names[directory] = folder, speaker
    if depth is None and len({folder for folder, _ in names.values()} - {None}) < 2:
        names = {directory: (None, speaker) for directory, (_, speaker) in names.items()}
    if len({speaker for _, speaker in names.values()} - {None}) < 2:
        names = {directory: (folder, speakers[directory]) for directory, (folder, _) in names.items()}
    return names


def _is_other(name: str) -> bool:
    if len(name) == 1 and name.isdigit():
        return False  # Classes by number.
    return bool(why_not_a_class(name)) or any(kind.fullmatch(name) for kind in (_CONTAINER, _SPEAKER, _SERIAL))
