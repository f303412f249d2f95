"""A folder of recordings, labelled by a published layout or by the folders that hold them."""

import os
from collections.abc import Sequence

from emotune.formats.folder_labels import is_feeling, is_unlabelled, read_folder_names
from emotune.formats.label_map import labeller
from emotune.formats.published import Found, describe, recognise
from emotune.records.clips import Clip, Corpus, ReadOptions


def read_folder(folder: str, files: Sequence[str], options: ReadOptions) -> Corpus:
    """`files` are the recordings, relative to the folder."""
    label = labeller(options.labels)
    directories = [file.rpartition("/")[0] for file in files]
    names = read_folder_names(set(directories), label)
    labels = [label(names[directory][0]) for directory in directories]
    speakers = [names[directory][1] for directory in directories]
    layout = "folder per label" if any(labels) else "folder"

    absolute = os.path.abspath(folder)
    found = recognise([f"{absolute}/{file}" for file in files])
    published, terms = describe(found)
    if published:
        layout = published
        sorted_by_user = _sorted_by_user(labels, found)
        for index, each in enumerate(found):
            if each:
                speakers[index] = each.speaker
            if not sorted_by_user:
                labels[index] = label(each.label) if each and not is_unlabelled(directories[index]) else None

    prefix = "" if folder == "." else os.path.join(folder, "")
    clips = (
        Clip(prefix + file.replace("/", os.sep), name, speaker)
        for file, name, speaker in zip(files, labels, speakers, strict=True)
    )
    return Corpus(os.path.basename(absolute), tuple(clips), layout, terms)


def _sorted_by_user(labels: Sequence[str | None], found: Sequence[Found | None]) -> bool:
    """Whether the folders of a published corpus are classes: they name feelings, or each gathers several of them."""
    pairs = {(name, each.label) for name, each in zip(labels, found, strict=True) if each}
    folders = {name for name, _ in pairs}
    if None in folders:
        return False
    return any(map(is_feeling, folders)) or len(folders) < len(pairs) == len({code for _, code in pairs})
