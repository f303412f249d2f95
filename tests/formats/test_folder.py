import os
import subprocess
import sys

import pytest

from emotune.formats.corpus import corpus_files, read_corpus, refuse_overwrite
from emotune.records.clips import Clip, ReadOptions
from emotune.records.errors import CorpusError, OptionError
from tests.formats.builders import save, seen, touch


def read(folder, names, *fields, **options):
    touch(folder, *names)
    found = {path: rest for path, *rest in seen(read_corpus(folder, ReadOptions(**options)), folder, *fields)}
    assert sorted(found) == sorted(names)
    return [found[name][0] if len(fields) == 1 else tuple(found[name]) for name in names]


@pytest.mark.parametrize(
    ("name", "layout", "terms"),
    [
        ("emodb", "EmoDB", "CC BY 4.0"),
        ("ravdess", "RAVDESS", "CC BY-NC-SA 4.0"),
        ("banglaser", "BanglaSER", "CC BY 4.0"),
        ("nemo", "nEMO", "CC BY-NC-SA 4.0"),
        ("casia", "CASIA", "not established"),
        ("urdu", "URDU", "research only"),
    ],
)
def test_real_corpora_equal_their_manifests(shared, name, layout, terms):
    folder = read_corpus(shared / "corpora" / name)
    manifest = read_corpus(shared / "corpora" / "manifests" / f"{name}.csv")
    lines = (shared / "corpora" / "manifests" / f"{name}.csv").read_text().splitlines()[1:]
    truth = [tuple(line.removeprefix("../").split(",")) for line in lines]
    assert seen(folder, shared / "corpora", "label", "speaker") == [row[:3] for row in truth]
    assert seen(manifest, shared / "corpora", "label", "speaker", "fold") == truth
    assert (folder.layout, folder.terms, manifest.terms) == (layout, terms, terms)


@pytest.mark.parametrize(
    ("layout", "name", "label", "speaker"),
    [
        ("EmoDB", "wav/03a01Fa.wav", "happiness", "03"),
        ("EmoDB", "16b10Ab.WAV", "fear", "16"),
        ("RAVDESS", "Actor_07/03-01-02-01-02-01-07.wav", "calm", "07"),
        ("RAVDESS", "03-01-05-01-02-01-24.wav", "anger", "24"),
        ("BanglaSER", "03-01-05-01-03-01-25.wav", "neutral", "25"),
        ("CASIA", "wangzhe/surprise/201.wav", "surprise", "wangzhe"),
        ("nEMO", "samples/EB0_surprised_1.wav", "surprise", "EB0"),
        ("URDU", "Angry/SM1_F10_A010.wav", "anger", "SM1"),
        ("eNTERFACE'05", "subject 14/anger/sentence 3/s14_an_3.avi", "anger", "14"),
        ("eNTERFACE'05", "subject 6/fear/s6_fe.avi", "fear", "6"),
        ("CREMA-D", "AudioWAV/1001_DFA_ANG_XX.wav", "anger", "1001"),
        ("ESD", "0013/Sad/evaluation/0013_001051.wav", "sadness", "0013"),
        ("IEMOCAP", "Ses03F_script01_2_M010.wav", None, "Ses03M"),
        ("TESS", "OAF_Pleasant_surprise/OAF_back_ps.wav", "surprise", "OAF"),
        ("EMOVO", "f1/gio-f1-b1.wav", "happiness", "f1"),
    ],
)
def test_published_layouts(tmp_path, layout, name, label, speaker):
    assert read(tmp_path, [name], "label", "speaker") == [(label, speaker)]
    assert read_corpus(tmp_path).layout == layout


def test_short_names_need_several_emotions(tmp_path):
    names = ["DC/sa14.wav", "ALL/KL_su01.wav", "JE/a01.wav", "JE/n30.wav"]
    expected = [("sadness", "DC"), ("surprise", "KL"), ("anger", "JE"), ("neutral", "JE")]
    assert read(tmp_path, names, "label", "speaker") == expected


@pytest.mark.parametrize(
    "names",
    [
        [f"jk/a0{n}.opus" for n in range(1, 7)],
        [f"jk/{letter}01.wav" for letter in "abcdefghn"],
        [f"{speaker}a0{text}{code}a.wav" for speaker in range(10, 17) for text in (1, 2) for code in "CTJPDSN"],
        [f"03-01-0{code}-01-0{text}-0{take}-07.wav" for code in (1, 4) for text in (1, 2, 3) for take in (1, 2, 3)],
        [f"sp0_anger_{n}.wav" for n in range(6)],
    ],
)
def test_names_that_only_resemble_a_published_corpus_say_nothing(tmp_path, names):
    assert set(read(tmp_path, names, "label", "speaker")) == {(None, None)}
    assert read_corpus(tmp_path).terms is None


def test_a_stray_file_costs_only_itself(tmp_path):
    names = [f"YAF_{word}_sad.wav" for word in ("bar", "base", "bath")] + ["OA_bite_sad.wav"]
    assert read(tmp_path, names, "speaker") == ["YAF"] * 3 + [None]
    assert seen(read_corpus(save(tmp_path / "t.txt", "\n".join(names))), tmp_path, "speaker") == list(
        zip(names, ["YAF"] * 3 + [None], strict=True)
    )


def test_iemocap_takes_its_labels_from_the_evaluations(tmp_path):
    turns = {"F000": "fru", "M000": "exc", "M001": "xxx", "F001": "oth", "F002": "hap"}
    names = [f"Session2/sentences/wav/Ses02M_impro03/Ses02M_impro03_{turn}.wav" for turn in turns]
    lines = (
        f"[1.0 - 2.0]\tSes02M_impro03_{turn}\t{code}\t[2, 2, 2]\nC-E1:\tSadness;\t()\n" for turn, code in turns.items()
    )
    save(tmp_path / "Session2/dialog/EmoEvaluation/Ses02M_impro03.txt", "\n".join(lines))
    touch(tmp_path, "Session2/dialog/wav/Ses02M_impro03.wav")
    right = [
        ("frustration", "Ses02F"),
        ("excitement", "Ses02M"),
        (None, "Ses02M"),
        (None, "Ses02F"),
        ("happiness", "Ses02F"),
    ]
    assert read(tmp_path, names, "label", "speaker") == right
    for key in ("exc", "excitement"):
        assert read(tmp_path, names, "label", labels={key: "happy"})[1] == "happiness"
    table = save(
        tmp_path / "t.csv", "path,emotion\n" + "\n".join(map(",".join, zip(names, turns.values(), strict=True)))
    )
    assert [(clip.label, clip.speaker) for clip in read_corpus(table).clips] == right


def test_telephone_audio_is_found_and_what_is_skipped_is_named(tmp_path):
    touch(tmp_path, "x.raw", "y.G729")
    with pytest.raises(CorpusError, match=r"\.g729, \.raw are skipped"):
        read_corpus(tmp_path)
    read(tmp_path, [f"a.{suffix}" for suffix in ("alaw", "UL", "g722", "gsm", "sln", "sln48")])
    save(tmp_path / "labels.csv", "path,label\nx.raw,sad\n")
    assert "end in .g729 are skipped (1, such as y.G729)" in read_corpus(tmp_path).notes[0]


def test_mixed_corpora_keep_their_speakers_apart_and_all_their_terms(tmp_path):
    names = ["Berlin/03a01Fa.wav", "Ravdess/03-01-05-01-02-01-03.wav"]
    assert read(tmp_path, names, "label", "speaker") == [("happiness", "EmoDB:03"), ("anger", "RAVDESS:03")]
    assert read_corpus(tmp_path).terms == "CC BY 4.0; CC BY-NC-SA 4.0"


def test_published_clips_that_the_user_sorted_take_the_users_classes(tmp_path):
    names = ["high/03a01Fa.wav", "high/03a01Wa.wav", "low/08a01Ta.wav", "low/08a01La.wav"]
    assert read(tmp_path, names, "label", "speaker") == [("high", "03")] * 2 + [("low", "08")] * 2


def test_published_clips_that_were_set_aside_have_no_label(tmp_path):
    assert read(tmp_path, ["labelled/03a01Fa.wav", "unlabelled/03a01Wa.wav"], "label") == ["happiness", None]


def test_one_chance_name_does_not_make_a_published_corpus(tmp_path):
    assert read(tmp_path, ["03a01Fa.wav", "x.wav", "y.wav", "z.wav"], "label") == [None] * 4
    assert read_corpus(tmp_path).terms is None


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["Angry", "JOY", "irony"], [("anger", None), ("happiness", None), ("irony", None)]),
        (["tired", "keen"], [("tired", None), ("keen", None)]),
        (["0", "1"], [("0", None), ("1", None)]),
        (["train/sad", "test/sad", "test/keen"], [("sadness", None), ("sadness", None), ("keen", None)]),
        (["ann/sad", "bo/sad", "bo/keen"], [("sadness", "ann"), ("sadness", "bo"), ("keen", "bo")]),
        (["export/sad", "export/calm"], [("sadness", None), ("calm", None)]),
        (["sad/speaker1", "calm/speaker2/wav"], [("sadness", "speaker1"), ("calm", "speaker2")]),
        (["sad", "unlabelled", "."], [("sadness", None), (None, None), (None, None)]),
        (["sad", "calm", "TODO", "skip/sad", "-"], [("sadness", None), ("calm", None), *[(None, None)] * 3]),
        (["NA/sad", "BO/sad"], [("sadness", "NA"), ("sadness", "BO")]),
        (["speaker_a", "spk02"], [(None, "speaker_a"), (None, "spk02")]),
        *(
            (pair.split(","), [(None, None)] * 2)
            for pair in (
                "wav,clips",
                "train,test",
                "wav_16k,Audio Files",
                "2024-01-05,2024-01-06",
                "day1,day2",
                "Session 1,Session 2",
                "interviews,.",
                "2023,2024",
            )
        ),
    ],
)
def test_what_folder_names_say(tmp_path, folders, expected):
    names = [f"{folder}/{number}.wav".removeprefix("./") for number, folder in enumerate(folders)]
    assert read(tmp_path, names, "label", "speaker") == expected


def test_the_label_map_applies_to_folders(tmp_path):
    labels = {"Wut": "angry", "day1": "calm", "other": ""}
    assert read(tmp_path, ["wut/a.wav", "day1/b.wav", "other/c.wav"], "label", labels=labels) == ["anger", "calm", None]


def test_clutter_is_left_out(tmp_path):
    touch(tmp_path, "sad/._a.wav", "sad/.DS_Store", "sad/Thumbs.db", "__MACOSX/sad/a.wav", ".git/b.wav", "README.txt")
    (tmp_path / "calm" / "folder.wav").mkdir(parents=True)
    save(tmp_path / "metadata.csv", "speaker,age\nann,31\n")
    assert read(tmp_path, ["sad/a.wav", "calm/é b.MP3"], "label") == ["sadness", "calm"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_links_are_followed_once(tmp_path):
    touch(tmp_path, "corpus/sad/a.wav", "elsewhere/b.wav")
    for name, target in {"calm": "../elsewhere", "again": "sad", "sad/loop": "..", "gone.wav": "nowhere"}.items():
        (tmp_path / "corpus" / name).symlink_to(target)
    found = seen(read_corpus(tmp_path / "corpus"), tmp_path / "corpus", "label")
    assert found == [("gone.wav", None), ("sad/a.wav", "sadness"), ("calm/b.wav", "calm")]


@pytest.mark.parametrize("name", ["03a01Fa.wav", "voice.dat", "voice", "voice.csv", "voice.txt"])
def test_a_single_file_is_one_clip_without_a_label(tmp_path, name):
    path = save(tmp_path / "angry" / name, b"RIFF\x24\0\0\0WAVEfmt ")
    assert read_corpus(path, ReadOptions(channel=2)).clips == (Clip(str(path), channel=2),)


def test_missing_paths_and_empty_folders(tmp_path):
    assert len(read_corpus(tmp_path / "gone.WAV")) == 1
    with pytest.raises(CorpusError, match="does not exist"):
        read_corpus(tmp_path / "gone.csv")
    with pytest.raises(CorpusError, match="holds no audio"):
        read_corpus(tmp_path)


def test_a_folder_is_read_through_its_manifest(tmp_path):
    touch(tmp_path, "sad/a.wav", "sad/b.wav", "sad/c.wav")
    save(tmp_path / "Labels.csv", "path,label\n./sad/c.wav,angry\nsad/a.wav,\n")
    expected = [("sad/c.wav", "anger"), ("sad/a.wav", None), ("sad/b.wav", None)]
    assert seen(read_corpus(tmp_path), tmp_path, "label") == expected


def test_audiofolder_with_a_table_for_each_split(tmp_path):
    touch(tmp_path, "train/a.wav", "test/a.wav")
    save(tmp_path / "train" / "metadata.csv", "file_name,label\na.wav,sad\n")
    save(tmp_path / "test" / "metadata.jsonl", '{"file_name": "a.wav", "label": "calm"}\n')
    assert seen(read_corpus(tmp_path), tmp_path, "label") == [("test/a.wav", "calm"), ("train/a.wav", "sadness")]


def test_a_table_of_transcripts_leaves_the_labels_to_the_folders(tmp_path):
    save(tmp_path / "metadata.csv", "file_name,text\nsad/a.wav,Oh.\ncalm/b.wav,Ah.\n")
    assert read(tmp_path, ["sad/a.wav", "calm/b.wav"], "label") == ["sadness", "calm"]


def test_no_input_can_be_the_output(tmp_path):
    touch(tmp_path, "a.wav", "old.csv")
    save(tmp_path / "labels.csv", "path\na.wav\n")
    (tmp_path / "linked.csv").hardlink_to(tmp_path / "labels.csv")
    inputs = list(corpus_files(tmp_path, read_corpus(tmp_path)))
    for name in ("labels.csv", "a.wav", "linked.csv"):
        with pytest.raises(OptionError, match="would overwrite"):
            refuse_overwrite(tmp_path / name, inputs)
    refuse_overwrite(tmp_path / "old.csv", inputs)
    refuse_overwrite(tmp_path / "new.csv", inputs)


def test_audio_and_folders_load_no_table_library(tmp_path):
    touch(tmp_path, "sad/a.wav")
    code = (
        "import sys, emotune.formats.rows; from emotune.formats.corpus import read_corpus;"
        "read_corpus('.'); read_corpus('sad/a.wav'); print({'pyarrow', 'yaml', 'python_calamine'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "set()"


def test_a_folder_that_cannot_be_listed_costs_only_its_own_clips(tmp_path, monkeypatch):
    touch(tmp_path, "a.wav", "private/b.wav")
    scandir = os.scandir

    def guarded(path):
        if "private" in os.path.relpath(path, tmp_path):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert seen(read_corpus(tmp_path), tmp_path) == [("a.wav",)]
    assert "is left out: Permission denied" in read_corpus(tmp_path).notes[0]
    with pytest.raises(CorpusError, match="Permission denied"):
        read_corpus(tmp_path / "private")
