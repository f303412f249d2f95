"""Finding recordings without opening them: in a folder, and from the paths that a table gives."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice

from emotune.records.errors import CorpusError

_EXTENSIONS = (
    "wav wave flac mp3 m4a m4b aac ogg oga opus spx webm weba amr awb aif aiff aifc au caf wma sph w64 rf64 wv ac3 mp2 "
    "mka 3gp 3gpp 3ga mp4 m4v mov avi mkv ogv wmv flv mpg mpeg "
    "alaw al ulaw ul mulaw g722 gsm sln sln12 sln16 sln24 sln32 sln44 sln48 sln96 sln192"
)
# Recordings that have no header to say how they decode, or that few programs read.
_SKIPPED_EXTENSIONS = (
    "raw pcm vox adpcm s16 s16le snd g711 g719 g723 g726 g729 ilbc siren7 siren14 silk qcp dss ds2 dvf msv "
    "ape tta mpc ra rm dts eac3 voc nist wv1 m4r m4p mts m2ts mxf vob"
)
SKIPPED_SUFFIXES = tuple(f".{extension}" for extension in _SKIPPED_EXTENSIONS.split())
AUDIO_SUFFIXES = tuple(f".{extension}" for extension in _EXTENSIONS.split())
_SYSTEM_FOLDERS = frozenset({"__macosx", "__pycache__", "$recycle.bin", "system volume information", "@eadir"})
_SIGNATURE = re.compile(
    rb"(RIFF|RF64|FORM)....(WAVE|AVI |AIF[FC])|fLaC[\0\x80]|OggS\0|ID3[\2-\4]|#!AMR|\0...ftyp", re.S
)
_ABSOLUTE = re.compile(r"[/\\~]|\w+:[/\\]")
# How far to look below a table's own folder, which may be a whole home folder.
_NEARBY_DEPTH, _NEARBY_FILES = 3, 500_000


def has_audio_suffix(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES)


def without_audio_suffix(name: str) -> str:
    return name.rpartition(".")[0] if has_audio_suffix(name) else name


def starts_like_audio(path: str) -> bool:
    """Whether a file that is named like a table begins like a recording."""
    with open(path, "rb") as file:
        return bool(_SIGNATURE.match(file.read(12)))


def visible_files(folder: str, depth: int = 64, notes: list[str] | None = None) -> Iterator[str]:
    """The files below a folder, sorted, relative to it and joined by "/". Hidden and system files are left out.

    Links to folders are followed after the real folders, and no folder is entered twice. One that cannot be listed
    is named in `notes`.
    """
    seen: set[str] = set()
    pending = [""]
    links: list[str] = []
    while pending or links:
        prefix = pending.pop() if pending else links.pop()
        directory = os.path.join(folder, prefix) or "."
        if (real := os.path.realpath(directory)) in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(directory) as listing:
                entries = sorted((entry for entry in listing if entry.name[0] != "."), key=lambda entry: entry.name)
        except OSError as error:
            if not prefix:
                raise
            if notes is not None:
                notes.append(f"{directory} is left out: {error.strerror}.")
            continue
        folders = []
        for entry in entries:
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                folders.append(entry)
            elif entry.is_symlink() or entry.is_file():
                yield prefix + entry.name
        for entry in reversed(folders):
            if entry.name.lower() not in _SYSTEM_FOLDERS and entry.name != "lost+found" and prefix.count("/") < depth:
                (links if entry.is_symlink() else pending).append(f"{prefix}{entry.name}/")


def locate(written: Sequence[str], table: str, root: str | None, bases: Sequence[str] = ()) -> list[str]:
    """The paths that `find_audio` gives. A table of which no file is found is refused."""
    if paths := find_audio(written, table, root, bases):
        return paths
    raise CorpusError(none_found_message(written, table, root))


def none_found_message(written: Sequence[str], table: str, root: str | None) -> str:
    remedy = "Give the folder that holds the audio with --root." if root is None else "Check --root."
    return (
        f"{table}: none of its {len(set(written)):,} audio files was found, or told from others of the same name, in "
        f"{root or os.path.dirname(table) or 'the working folder'}. The first is '{written[0][:200]}'. {remedy}"
    )


def find_audio(written: Sequence[str], table: str, root: str | None, bases: Sequence[str] = ()) -> list[str]:
    """A local path for each written one, or none if no file is found. A missing file keeps the path it should have.

    Paths count from `root` if there is one. Otherwise they count from the table's folder or, if none is there, from
    one of `bases` or the working folder.
    """
    if root is not None and not os.path.isdir(root := os.path.expanduser(root)):
        raise CorpusError(f"--root {root} is not a folder. Give the folder that holds the audio of {table}.")
    distinct = list(dict.fromkeys(written))
    home = os.path.dirname(table) if root is None else root
    paths, missing = _join(distinct, home)
    if root is None and len(missing) == len(distinct):
        for base in dict.fromkeys(base for base in (*bases, "") if base != home):
            if len((elsewhere := _join(distinct, base))[1]) < len(distinct):
                paths, missing = elsewhere
                break
    none_found = len(missing) == len(distinct)
    found: dict[str, str] = {}
    if missing and root is not None:
        found = _by_endings(missing, root, list(visible_files(root)), none_found)
    elif none_found and (relative := [path for path in missing if not _ABSOLUTE.match(path)]):
        nearby = list(islice(visible_files(home, _NEARBY_DEPTH), _NEARBY_FILES))
        found = _by_endings(relative, home, nearby, none_found, whole_paths_only=True)
    elif missing:
        found = _by_spelling({path: paths[path] for path in missing})

    # Two different paths never become one recording.
    claims = Counter(map(os.path.normpath, found.values()))
    if claims:
        claims.update(os.path.normpath(paths[path]) for path in paths.keys() - set(missing))
    found = {path: file for path, file in found.items() if claims[os.path.normpath(file)] == 1}
    if none_found and not found:
        return []
    paths.update(found)
    return [paths[path] for path in written]


def file_identities() -> Callable[[str], tuple[str, str]]:
    """A function that gives one value for all the ways to reach a file's folder."""
    real = cache(os.path.realpath)

    def identity(path: str) -> tuple[str, str]:
        directory, name = os.path.split(path)
        return real(directory), name

    return identity


def _join(written: Sequence[str], base: str) -> tuple[dict[str, str], list[str]]:
    """Each path from `base`, and those that do not exist. One listing a folder is far quicker than one call a file."""

    @cache
    def look(directory: str) -> tuple[str, frozenset[str]]:
        joined = os.path.join(base, os.path.expanduser(directory) if directory[:2] == "~/" else directory)
        tidy = os.path.normpath(joined)
        names = _listing(joined)
        if names and ".." in joined and os.path.realpath(joined) != os.path.realpath(tidy):
            tidy = joined  # ".." leads elsewhere from a linked folder.
        return "" if tidy == "." else os.path.join(tidy, ""), names

    paths, missing = {}, []
    for path in written:
        directory, slash, name = path.replace("\\", "/").rpartition("/")
        prefix, names = look(directory + slash)
        paths[path] = prefix + name
        if name not in names:
            if "\\" in path and os.path.isfile(literal := os.path.join(base, path)):
                paths[path] = literal
            else:
                missing.append(path)
    return paths, missing


def _listing(directory: str) -> frozenset[str]:
    try:
        with os.scandir(directory or ".") as entries:
            return frozenset(entry.name for entry in entries if entry.is_symlink() or entry.is_file())
    except OSError, ValueError:
        return frozenset()


def _folded(path: str) -> str:
    """Windows and macOS tell neither letter case nor the two spellings of an accent apart."""
    return unicodedata.normalize("NFC", path).lower()


def _by_spelling(paths: dict[str, str]) -> dict[str, str]:
    """Files that are in the stated folder under another case, or with the extension that the table leaves out."""

    @cache
    def spellings(directory: str) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in filter(has_audio_suffix, _listing(directory)):
            names[_folded(name)].append(name)
            names[without_audio_suffix(_folded(name))].append(name)
        return names

    found = {}
    for written, path in paths.items():
        directory, slash, name = path.rpartition(os.sep)
        if len(names := spellings(directory + slash).get(_folded(name), [])) == 1:
            found[written] = directory + slash + names[0]
    return found


def _by_endings(
    missing: Sequence[str], root: str, files: Sequence[str], none_found: bool, whole_paths_only: bool = False
) -> dict[str, str]:
    """Match by the longest ending that a written path shares with just one file, whatever the audio extensions."""

    def endings(path: str) -> list[str]:
        parts = [part for part in without_audio_suffix(_folded(path)).replace("\\", "/").split("/") if part.strip(".")]
        return ["/".join(parts[first:]) for first in range(max(len(parts) - 16, 0), len(parts))]

    index = defaultdict(list)
    for file in filter(has_audio_suffix, files):
        for ending in endings(file):
            index[ending].append(file)

    whole: dict[str, str] = {}
    partial: dict[str, str] = {}
    for path in missing:
        own = endings(path)
        ending = next((ending for ending in own if ending in index), "")
        if not ending or len(candidates := index[ending]) > 16:
            continue
        if len(candidates) > 1:
            suffix = os.path.splitext(path)[1].lower()
            candidates = [file for file in candidates if file.lower().endswith(suffix)]
        if len(candidates) > 1:
            candidates = [file for file in candidates if file.count("/") == ending.count("/")]
        if len(candidates) == 1:
            contained = ending == own[0] or (not whole_paths_only and candidates[0].count("/") == ending.count("/"))
            (whole if contained else partial)[path] = os.path.join(root, candidates[0].replace("/", os.sep))
    # Where other paths fit, one whose folders disagree is a missing file and not its namesake in another folder.
    return whole or (partial if none_found and not whole_paths_only else {})
