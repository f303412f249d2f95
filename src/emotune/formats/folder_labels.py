"""What the names of folders say about the clips in them."""

import re
from collections.abc import Collection

from emotune.formats.label_map import Labeller, means_no_label, why_not_a_class
from emotune.records.labels import EMOTIONS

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
_FEELINGS = frozenset({*EMOTIONS, "positive", "negative"})


def is_feeling(label: str | None) -> bool:
    return label in _FEELINGS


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
