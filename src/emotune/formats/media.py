"""Telling recordings from the other things in a folder, without opening them."""

import os
import re
from collections.abc import Iterator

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
