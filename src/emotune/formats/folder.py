"""A folder of recordings, labelled by a published layout or by the folders that hold them."""

import os
import re
from collections.abc import Sequence

from emotune.formats.folder_labels import is_feeling, is_unlabelled, read_folder_names
from emotune.formats.label_map import labeller
from emotune.formats.published import IEMOCAP, Found, describe, recognise, with_codes
from emotune.formats.tables.text import read_text
from emotune.records.clips import Clip, Corpus, ReadOptions

_IEMOCAP_DIALOGUE = re.compile(r"(^|/)dialog/(wav|avi)/.*Ses0[1-5][FM]_[^/]+$")
_IEMOCAP_RATING = re.compile(r"^\[[\d. -]+\]\s+(Ses\w+)\s+(\w+)", re.MULTILINE)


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
