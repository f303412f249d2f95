import errno
import os
import subprocess
import sys

import pytest

from emotune.formats.corpus import read_corpus
from emotune.formats.label_file import LabelConflictError, LabelFile
from emotune.records.clips import ReadOptions
from emotune.records.errors import EmotuneError, OptionError
from tests.formats.builders import save, save_workbook, seen, touch


@pytest.fixture
def folder(tmp_path):
    touch(tmp_path, "a.wav", "b.wav", "c.wav")
    return tmp_path


def labels(corpus):
    return [clip.label for clip in corpus.clips]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", ",;\t")
def test_only_the_one_cell_changes(folder, encoding, separator):
    text = 'My notes\r\nNote,File,Emotion,n\r\n"Grüße\nzwei",a.wav,{},007\r\n\r\n"x" , b.wav,{},1.50'
    text = text.replace(",", separator)
    table = LabelFile(save(folder / "t.csv", text.format("Angry", ""), encoding))
    table.set_label(1, "=Own")
    assert (folder / "t.csv").read_bytes() == text.format("Angry", "'=own").encode(encoding)
    table.set_label(0, None)
    assert (folder / "t.csv").read_bytes() == text.format("", "'=own").encode(encoding)
    assert labels(table.corpus) == labels(read_corpus(table.path)) == [None, "=own"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("path;n\na.wav;1\nb.wav\n", "path;n;label\na.wav;1;\nb.wav;;sadness\n"),
        ("a.wav\nb.wav\n", "path,label\na.wav,\nb.wav,sadness\n"),
        ("path,label\na.wav\na.wav\n", "path,label\na.wav\na.wav,sadness\n"),
    ],
)
def test_short_rows_twins_and_tables_without_a_label_column(folder, before, after):
    LabelFile(save(folder / "t.csv", before)).set_label(1, "sad")
    assert (folder / "t.csv").read_text() == after


def test_a_folder_gets_a_table_which_takes_in_later_recordings(folder):
    LabelFile(folder).set_label(1, "calm")
    touch(folder, "new/d.wav")
    table = LabelFile(folder)
    table.set_label(3, "sad")
    assert (folder / "labels.csv").read_text() == "path,label\na.wav,\nb.wav,calm\nc.wav,\nnew/d.wav,sadness\n"
    assert labels(table.corpus) == [None, "calm", None, "sadness"]


def test_labels_from_folder_names_outlast_the_first_edit(tmp_path):
    touch(tmp_path, "sad/a.wav", "calm/b.wav")
    save(tmp_path / "metadata.csv", "file_name,text\nsad/a.wav,Oh\ncalm/b.wav,Ah\n")
    LabelFile(tmp_path).set_label(0, "fear")
    assert labels(read_corpus(tmp_path)) == ["fear", "calm"]


def test_changes_by_another_program_are_kept(folder):
    table = LabelFile(save(folder / "t.csv", "path,label\na.wav,\nb.wav,\nc.wav,\n"))
    table.set_label(0, "calm")
    save(folder / "t.csv", "mine;label;path\nx;fear;c.wav\ny;calm;a.wav\n")
    assert labels(table.corpus) == ["calm", None, "fear"]
    table.set_label(0, "sad")
    table.set_label(1, "joy")
    assert (folder / "t.csv").read_text() == "mine;label;path\nx;fear;c.wav\ny;sadness;a.wav\n;happiness;b.wav\n"


def test_a_change_during_the_write_is_kept(folder, monkeypatch):
    table = LabelFile(save(folder / "t.csv", "path,label\na.wav,\nb.wav,\n"))
    edits = ["path,label\na.wav,\nb.wav,fear\n"]
    monkeypatch.setattr(os, "fsync", lambda _: edits and save(folder / "t.csv", edits.pop()))
    table.set_label(0, "calm")
    assert labels(read_corpus(table.path)) == ["calm", "fear"]


def test_two_processes_lose_no_label(tmp_path):
    touch(tmp_path, *(f"{number:02}.wav" for number in range(60)))
    code = (
        "import sys; from emotune.formats.label_file import LabelFile; table = LabelFile('.')\n"
        "print(flush=True); input()\n"
        "for index in range(int(sys.argv[1]), 60, 2): table.set_label(index, sys.argv[1])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path}
    with (
        subprocess.Popen([sys.executable, "-c", code, "0"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", code, "1"], **pipes) as second,
    ):
        first.stdout.readline(), second.stdout.readline()
        for process in (first, second):
            process.stdin.write(b"\n")
            process.stdin.flush()
    assert labels(read_corpus(tmp_path)) == ["0", "1"] * 30


def test_a_label_changes_only_from_what_the_caller_saw(folder):
    first, second = LabelFile(folder), LabelFile(folder)
    first.set_label(0, "calm", None)
    with pytest.raises(LabelConflictError, match="meanwhile labelled calm") as conflict:
        second.set_label(0, "fear", None)
    assert conflict.value.found == "calm"
    second.set_label(0, "calm", None)
    second.set_label(0, "fear", "calm")
    assert labels(first.corpus) == ["fear", None, None]


def test_of_two_users_who_label_one_clip_just_one_is_told_that_it_is_saved(tmp_path):
    names = [f"{number:02}.wav" for number in range(40)]
    touch(tmp_path / "clips", *names)
    code = (
        "import sys; from emotune.formats.label_file import *; table = LabelFile('.')\n"
        "print(flush=True); input()\n"
        "for index in range(40):\n"
        "    try: table.set_label(index, sys.argv[1], None); print(index)\n"
        "    except LabelConflictError: pass"
    )

    def user(name):
        home = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "EMOTUNE_CACHE"), str(tmp_path / name))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path / "clips"}
        return subprocess.Popen([sys.executable, "-c", code, name], env=os.environ | home, **pipes)

    with user("calm") as first, user("fear") as second:
        first.stdout.readline(), second.stdout.readline()
        for process in (first, second):
            process.stdin.write(b"\n")
            process.stdin.flush()
        saved = [(int(line), process.args[-1]) for process in (first, second) for line in process.stdout]
    assert (first.returncode, second.returncode) == (0, 0)
    assert sorted(saved) == list(enumerate(labels(read_corpus(tmp_path / "clips"))))
    assert sorted(os.listdir(tmp_path / "clips")) == [*names, "labels.csv"]


def test_a_full_disk_leaves_the_table_as_it_was(folder, monkeypatch):
    table = LabelFile(save(folder / "t.csv", "path,label\na.wav,\nb.wav,\n"))

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(EmotuneError, match="No space left"):
        patch.setattr(os, "fsync", full)
        table.set_label(0, "calm")
    table.set_label(1, "fear")
    assert (folder / "t.csv").read_text() == "path,label\na.wav,\nb.wav,fear\n"
    assert sorted(os.listdir(folder)) == ["a.wav", "b.wav", "c.wav", "t.csv"]


@pytest.mark.parametrize("output", [None, "out/mine.csv"])
def test_a_workbook_is_untouched_and_its_labels_are_resumed(folder, output):
    rows = [["file", "code", "start", "end"], ["a.wav", "w", 0, 1.5], ["a.wav", None, 1.5, 3]]
    book = save_workbook(folder / "t.xlsx", {"Clips": rows})
    original = book.read_bytes()
    arguments = book, ReadOptions(columns={"label": "code"}, labels={"w": "anger"}), output and folder / output
    LabelFile(*arguments).set_label(1, "sad")
    assert labels(LabelFile(*arguments).corpus) == ["anger", "sadness"]
    saved = read_corpus(folder / (output or "t.labels.csv"))
    assert seen(saved, folder, "label", "start") == [("a.wav", "anger", 0), ("a.wav", "sadness", 1.5)]
    assert book.read_bytes() == original


def test_labels_are_written_in_the_tables_own_codes_where_the_map_needs_it(folder):
    table = LabelFile(save(folder / "t.csv", "path,label\na.wav,\n"), ReadOptions(labels={"a": "b", "b": "c"}))
    table.set_label(0, "b")
    assert (folder / "t.csv").read_text() == "path,label\na.wav,a\n"


@pytest.mark.parametrize(
    ("index", "label"), [(3, "sad"), (-1, "sad"), (0, "x" * 201), (0, "a\0b"), (0, "?"), (0, "todo"), (0, "0.5")]
)
def test_bad_edits_change_nothing(folder, index, label):
    table = LabelFile(folder)
    with pytest.raises(OptionError):
        table.set_label(index, label)
    assert labels(table.corpus) == labels(read_corpus(folder)) == [None] * 3


def halves(corpus):
    listed = {clip.path for clip in corpus.clips if clip.end}
    cut = (
        clip._replace(start=at, end=at + 1.5, speaker="x")
        for clip in corpus.clips
        if clip.path not in listed
        for at in (0.0, 2.0)
    )
    return corpus.with_clips([*(clip for clip in corpus.clips if clip.end), *cut])


@pytest.mark.parametrize("output", [None, "mine.csv"])
def test_segments_are_listed_at_once_and_stay_when_the_cutting_changes(folder, output):
    arguments = save(folder / "t.csv", "File;Agent\na.wav;Ann\n"), ReadOptions(), output and folder / output
    LabelFile(*arguments, halves).set_label(1, "sad")
    save(folder / "t.csv", (folder / "t.csv").read_text() + "b.wav;Bo\n")
    LabelFile(*arguments, halves)
    table = LabelFile(*arguments)
    for corpus in (table.corpus, read_corpus(table.path)):
        assert [(clip.start, clip.label, clip.speaker, clip.extra[0][1]) for clip in corpus.clips if clip.end] == [
            (0, None, "x", "Ann"),
            (2, "sadness", "x", "Ann"),
            (0, None, "x", "Bo"),
            (2, None, "x", "Bo"),
        ]


def test_raters_rows_are_left_as_they_are(folder):
    text = "path,label,rater\na.wav,sad,1\na.wav,fear,2\na.wav,fear,3\nb.wav,,1\n"
    save(folder / "labels.csv", text)
    LabelFile(folder).set_label(1, "calm")
    assert labels(LabelFile(folder).corpus) == ["fear", "calm", None]
    assert (folder / "labels.csv").read_text() == text


def test_a_renaming_reaches_labels_that_come_from_votes(folder):
    table = LabelFile(
        save(folder / "t.csv", "path,label,votes_sad,votes_fear\na.wav,,3,1\nb.wav,sad,,\nc.wav,calm,,\n")
    )
    table.rename("sadness", "low")
    assert labels(table.corpus) == labels(read_corpus(table.path)) == ["low", "low", "calm"]
