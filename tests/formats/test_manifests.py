import json
import os
import sys
import unicodedata
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet
import pytest

from emotune.formats.corpus import read_corpus
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError, OptionError
from tests.formats.builders import save, save_workbook, seen, touch

CLEAN = "path,label,speaker,start,end\na.wav,anger,007,0.5,2.25\né.wav,,Zoë,1200.125,1300\n"
RIGHT = [("a.wav", "anger", "007", 0.5, 2.25), ("é.wav", None, "Zoë", 1200.125, 1300)]
FIELDS = ("label", "speaker", "start", "end")
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def folder(tmp_path):
    touch(tmp_path, "a.wav", "b.wav", "é.wav")
    return tmp_path


def read(folder, content, *fields, name="t.csv", **options):
    return seen(read_corpus(save(folder / name, content), ReadOptions(**options)), folder, *fields)


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-32": CLEAN.encode("utf-32"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace("0.5", "0,5").replace(".25", ",25").replace("1200.125", "1.200,125"),
    "separator hint": "sep=;\n" + SEMICOLONS,
    "title": "Labels, by file; second pass\nFile,exported today\n,,,,\n" + CLEAN,
    "title that names a file": "Cut from call.wav\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "comments and notes": "# labels\n" + CLEAN + "# more to come\n\nTotal,,,1200.625,\nChecked on Monday\n",
    "two exports joined": CLEAN.replace("\né", "\npath,label,speaker,start,end\né"),
    "spaces and quotes": CLEAN.replace(",", " , ").replace("anger", '"anger"'),
    "trailing separators": CLEAN.replace("5\n", "5,,\n"),
    "other headers": CLEAN.replace(CLEAN.split()[0], "File Name,EMOTION,Speaker-ID,Start (s),end_time"),
    "onset and offset": CLEAN.replace("start,end", "onset,offset"),
    "from and to": CLEAN.replace("start,end", "From,To"),
    "elan": CLEAN.replace("start,end", "Begin Time - ss.msec,End Time - hh:mm:ss.ms").replace("1300", "00:21:40.000"),
    "plurals": CLEAN.replace("path,label,speaker", "files,emotions,speakers"),
    "index column": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.split())),
    "unknown headers": CLEAN.replace("path,label", "Datei,Gefühl"),
    "spellings": CLEAN.replace("anger", "ANGRY.").replace(",,", ",#N/A,"),
    "clock times": CLEAN.replace("0.5", "0:00.5").replace("1200.125", "0 days 00:20:00.125000"),
    "milliseconds": "wav,class,spk,start_ms,end_ms\na.wav,ang,007,500,2250\né.wav,,Zoë,1200125,1300000\n",
    "no extensions": CLEAN.replace(".wav", ""),
    "other case and accents": unicodedata.normalize("NFD", "é").join(CLEAN.split("é")),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it_reads_like_the_clean_one(folder, way):
    assert read(folder, SAVED[way], *FIELDS) == RIGHT


@pytest.mark.parametrize("way", ["clean", "windows", "old mac", "title", "blank rows", "trailing separators"])
def test_a_large_table_reads_like_a_small_one(folder, way):
    top, first, rows = SAVED[way].partition("a.wav")
    assert read(folder, top + (first + rows) * 5000, *FIELDS) == RIGHT * 5000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("path,label\n", "no clips"),
        ("who,label\nann,sad\n", "no column of audio paths.*'who', 'label'"),
        ("path,label\na.wav,sad\n,calm\n", "row 3: the label 'calm' has no path"),
        ("path,label\na.wav,sad,calm\n", "row 2: 'calm' lies beyond"),
        ('path,label\na.wav,"sad\nb.wav,calm\n', "line 2: a quote is never closed"),
        ('path,label\na,"sad\nb,calm\n', "line 2: a quote is never closed"),
        ('path,label\na.wav,"sad\nb.wav,calm"\n', "line 2: a quote is never closed"),
        ("path,label,Label\na.wav,sad,calm\n", "two columns give the label"),
        ("path,rater1,rater2\na.wav,sad,calm\n", "several columns hold emotions"),
        ("a.wav,ann,7\nb.wav,bo,8\n", "has no header"),
        ("title\npath,start\na.wav,1\nb.wav,soon\n", "row 4: 'soon' in 'start' is not a number"),
        ('path,start\na.wav,"1,234"\n', "row 2: '1,234'.*decimal comma or a thousands separator"),
        ("path;start_ms;end_ms;score\na.wav;1.200;2.400;0,5\n", "row 2: '1.200'.*decimal point or a thousands"),
        ("path;votes_sad;votes_calm;score\na.wav;1.200;3;0,5\n", "row 2: '1.200'.*decimal point or a thousands"),
        ("path,start,end\na.wav,2,1\n", "row 2: the span runs from 2 s to 1 s"),
        ("path,start\na.wav,-2\n", "row 2: the span"),
        ("path,t1,t2\na.wav,1,2\na.wav,3,4\n", "more than once.*'t1', 't2'.*--column start="),
        ("path,Anfang,Ende\na.wav,1,2\na.wav,3,4\n", "more than once.*'Anfang', 'Ende'"),
        ("path,start,bis\na.wav,1,2\na.wav,3,4\n", "more than once.*'bis'"),
        ("path,interval\na.wav,1.5-2\na.wav,3-4\n", "more than once.*'interval'"),
        ("path,wann\na.wav,0:01\na.wav,0:03\n", "more than once.*'wann'"),
        ("path,duration\na.wav,1\na.wav,3\n", "more than once.*'duration'"),
        ('path,label\na.wav,sad\nb.wav,"[{""start"": 1}]"\n', "row 3.*JSON, not a class.*--column label="),
        ("path,label\na.wav,['sad']\n", "JSON, not a class"),
        ("path,label\na.wav,2.5\n", "a decimal number, not a class"),
        ("path,label\na.wav,She hung up.\n", "free text"),
        ("path,label\na.wav,sad|angry\n", "several labels"),
        ("path,channel\na.wav,0\n", "count from 1"),
        ("path,label\na.wav,ärger\n".encode("cp1252"), "row 2: '.rger' is not in a Unicode encoding"),
        ("path\na.wav\né.wav\n".encode("cp1252"), "row 3.*not in a Unicode encoding"),
        ("path,label\nx.wav,sad\ny.wav,sad\n", "none of its 2 audio files.*--root"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(folder, content, message):
    with pytest.raises(CorpusError, match=message):
        read(folder, content)


def test_an_old_code_page_does_not_matter_in_unused_columns(folder):
    assert read(folder, "path;text;label\na.wav;Grüße;sad\n".encode("cp1252"), "label") == [("a.wav", "sadness")]


def test_quotes_in_transcripts_lose_no_rows(folder):
    text = 'path\ttext\tlabel\na.wav\t"Go away\tsad\nb.wav\tnow"\tcalm\n'
    assert read(folder, text, "label", name="t.tsv") == [("a.wav", "sadness"), ("b.wav", "calm")]
    for separator in ",\t":
        text = 'path,label,text\na.wav,sad,"like\nin b.wav"\nb.wav,calm,\n'.replace(",", separator)
        assert read(folder, text, "label") == [("a.wav", "sadness"), ("b.wav", "calm")]


def test_lists_without_a_header(folder):
    assert read(folder, "a.wav\nb.wav\n", name="list.txt") == [("a.wav",), ("b.wav",)]
    assert read(folder, "a.wav;sad\nb.wav;calm\n", "label") == [("a.wav", "sadness"), ("b.wav", "calm")]


def test_named_columns_and_the_label_map(folder):
    text = "x,label,code,who\na.wav,sad,1.0,NA\nb.wav,sad,,nan\né.wav,sad,2.0,01\n"
    options = {"columns": {"label": "CODE", "speaker": "who"}, "labels": {"1": "Angry", "2": ""}}
    expected = [("a.wav", "anger", "NA"), ("b.wav", None, None), ("é.wav", None, "01")]
    assert read(folder, text, "label", "speaker", **options) == expected
    assert read(folder, text, "label", labels={"sadness": "low"})[0] == ("a.wav", "low")
    with pytest.raises(CorpusError, match=r"no column 'mood'.*'code'"):
        read(folder, text, columns={"label": "mood"})
    with pytest.raises(OptionError, match="speaker"):
        read(folder, text, columns={"talker": "who"})


def test_emotions_by_name_win_over_their_codes(folder):
    assert read(folder, "path,label,emotion\na.wav,3,sad\n", "label") == [("a.wav", "sadness")]


def test_channels(folder):
    assert read(folder, "path,channel\na.wav,right\nb.wav,\n", "channel", channel=1) == [("a.wav", 2), ("b.wav", 1)]
    assert read(folder, "path,channel\na.wav,phone\n", "channel") == [("a.wav", None)]


def test_a_manifest_of_published_clips_gets_their_terms_and_speakers(tmp_path):
    touch(tmp_path, "03a01Fa.wav", "08a01Wa.wav")
    corpus = read_corpus(save(tmp_path / "t.csv", "path,label\n03a01Fa.wav,mine\n08a01Wa.wav,\n"))
    assert [(clip.label, clip.speaker) for clip in corpus.clips] == [("mine", "03"), (None, "08")]
    assert corpus.terms == "CC BY 4.0"


def test_paths_from_another_computer_are_found_by_their_endings(tmp_path):
    touch(tmp_path, "audio/ann/sad/1.flac", "audio/bo/sad/1.flac", "audio/bo/calm/2.flac")
    text = "path\nD:\\data\\Bo\\sad\\1.wav\n/home/x/ann/sad/1.wav\nD:\\data\\ann\\calm\\2.wav\n"
    found = read(tmp_path, text, root=str(tmp_path / "audio"))
    assert found[:2] == [("audio/bo/sad/1.flac",), ("audio/ann/sad/1.flac",)]
    assert not (tmp_path / found[2][0]).exists(), "a missing file must not become its namesake in another folder"
    with pytest.raises(CorpusError, match="--root"):
        read(tmp_path, text)
    with pytest.raises(CorpusError, match="others of the same name"):
        read(tmp_path, "path\n1.flac\n", root=str(tmp_path / "audio"))


def test_two_paths_never_become_one_file(tmp_path):
    touch(tmp_path, "audio/1.wav", "audio/2.wav")
    found = read(tmp_path, "path\n/x/ann/1.wav\n/x/bo/1.wav\n/x/bo/2.wav\n", root=str(tmp_path / "audio"))
    assert [(tmp_path / path).exists() for (path,) in found] == [False, False, True]


def test_bare_names_are_found_below_the_table_and_other_paths_from_the_working_folder(tmp_path, monkeypatch):
    touch(tmp_path, "corpus/samples/a.wav")
    assert read(tmp_path, "file_id\na.wav\n", name="corpus/data.tsv") == [("corpus/samples/a.wav",)]
    monkeypatch.chdir(tmp_path)
    assert read(tmp_path, "path\ncorpus\\samples\\a.wav\n", name="lists/t.csv") == [("corpus/samples/a.wav",)]


def test_missing_files_and_addresses_stay_clips_with_local_paths(folder):
    corpus = read_corpus(save(folder / "t.csv", "path\ngone.wav\nhttp://example.invalid/a.wav\npipe:0\na.wav\n"))
    assert [clip.path.startswith(str(folder)) for clip in corpus.clips] == [True] * 4
    assert [os.path.exists(clip.path) for clip in corpus.clips] == [False, False, False, True]


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_parent_steps_follow_a_linked_folder(tmp_path):
    touch(tmp_path, "real/a.wav")
    save(tmp_path / "real/lists/t.csv", "path\n../a.wav\n")
    (tmp_path / "link").symlink_to("real/lists")
    assert os.path.samefile(read_corpus(tmp_path / "link/t.csv").clips[0].path, tmp_path / "real/a.wav")


def test_real_table_with_windows_paths(shared):
    table = shared / "formats" / "windows-paths.csv"
    corpus = read_corpus(table, ReadOptions(root=str(shared / "corpora" / "emodb")))
    truth = {clip.path: clip.label for clip in read_corpus(shared / "corpora" / "emodb").clips}
    assert len(corpus) == len(table.read_text().splitlines()) - 1
    assert all(truth[clip.path] == clip.label for clip in corpus.clips)
    with pytest.raises(CorpusError, match="--root"):
        read_corpus(table)


def test_real_table_with_padded_ids(shared, tmp_path):
    table = shared / "formats" / "nemo-padded-ids.tsv"
    names = [line.split("\t")[0] for line in table.read_text("utf-8").splitlines()[1:]]
    touch(tmp_path, *(f"samples/{name}" for name in names))
    corpus = read_corpus(table, ReadOptions(root=str(tmp_path)))
    assert seen(corpus, tmp_path, "speaker") == [(f"samples/{name}", name[:3]) for name in names]


def test_nemo_durations_cut_only_files_that_have_offsets(folder):
    records = [
        {"audio_filepath": "a.wav", "duration": 1.5, "label": "sad", "speaker": 12345678901234567890},
        {"audio_filepath": "a.wav", "duration": 0.2, "offset": 0.1, "label": None, "words": [{"w": "oh"}]},
        {"audio_filepath": "b.wav", "duration": 3.0, "label": 4, "speaker": "007"},
    ]
    text = "\n\n".join(map(json.dumps, records))
    expected = [
        ("a.wav", "sadness", "12345678901234567890", None, 1.5),
        ("a.wav", None, None, 0.1, 0.3),
        ("b.wav", "4", "007", None, None),
    ]
    assert read(folder, text, *FIELDS, name="t.jsonl") == expected
    assert read(folder, json.dumps(records, indent=2), *FIELDS, name="t.json") == expected
    assert read(folder, json.dumps(dict(enumerate(records))), *FIELDS, name="t.json") == expected
    with pytest.raises(CorpusError, match="line 5: not valid JSON"):
        read(folder, text[:-3], name="t.jsonl")


def test_parquet_with_typed_columns_and_class_names(folder):
    columns = {
        "audio": [{"bytes": None, "path": "a.wav"}, {"bytes": None, "path": "é.wav"}],
        "label": [1, -1],
        "speaker": pa.array(["007", "Zoë"]).dictionary_encode(),
        "start": [timedelta(seconds=0.5), timedelta(seconds=1200.125)],
        "end": [2.25, 1300],
    }
    about = json.dumps({"info": {"features": {"label": {"names": ["sad", "angry"], "_type": "ClassLabel"}}}})
    pyarrow.parquet.write_table(pa.table(columns, metadata={"huggingface": about}), folder / "t.parquet")
    assert seen(read_corpus(folder / "t.parquet"), folder, *FIELDS) == RIGHT


def test_workbook_with_a_cover_sheet_a_title_and_merged_cells(folder):
    rows = [
        ["Labels"],
        [],
        [None, "File", "Emotion", "Speaker", "Start"],
        [None, "a.wav", "sad", 7, 0.5],
        [None, "b.wav"],
    ]
    path = save_workbook(folder / "t.xlsx", {"About": [["Read me"]], "Clips": rows}, merged=["D4:D5"])
    expected = [("a.wav", "sadness", "7", 0.5), ("b.wav", None, "7", None)]
    assert seen(read_corpus(path), folder, "label", "speaker", "start") == expected
    with pytest.raises(CorpusError, match="both list clips"):
        read_corpus(save_workbook(path, {"Ann": rows, "Bo": rows}))


@pytest.mark.parametrize(("encoding", "label"), [("cp1252", "ärger"), ("cp1251", "гнев"), ("gbk", "生气")])
def test_a_code_page_is_read_when_named_and_asked_for_when_not(tmp_path, encoding, label):
    (tmp_path / "a.wav").touch()
    (tmp_path / "labels.csv").write_bytes(f"path;label\na.wav;{label}\n".encode(encoding))
    assert read_corpus(tmp_path, ReadOptions(encoding=encoding)).classes == (label,)
    with pytest.raises(CorpusError, match="--encoding"):
        read_corpus(tmp_path)


@pytest.mark.parametrize("word", ["Unlabelled", "UNKNOWN", "none", "To-Do", "skip", "xxx", "-", "??", "(no label)"])
def test_words_for_no_label_are_no_class_unless_mapped(folder, word):
    text = f"path,label\na.wav,{word}\nb.wav,+\n"
    assert read(folder, text, "label") == [("a.wav", None), ("b.wav", "+")]
    assert read(folder, text, "label", labels={word: "calm"})[0] == ("a.wav", "calm")


def test_labels_that_are_structures_are_refused(folder):
    record = {"audio": "a.wav", "label": [{"start": 0.1, "labels": ["Sad"]}]}
    pyarrow.parquet.write_table(pa.Table.from_pylist([record]), folder / "t.parquet")
    for path in (folder / "t.parquet", save(folder / "t.json", json.dumps([record]))):
        with pytest.raises(CorpusError, match="JSON, not a class"):
            read_corpus(path)


def test_numbers_that_are_not_times_give_no_span(folder):
    assert read(folder, "path,from,to\na.wav,5550100,5550199\n", "start", "end") == [("a.wav", None, None)]
    text = "path,take,label,duration\na.wav,7,sad,2.5\na.wav,9,calm,2.5\n"
    assert read(folder, text, "label", "end") == [("a.wav", "sadness", None), ("a.wav", "calm", None)]


def test_a_named_column_of_times_keeps_its_unit(folder):
    assert read(folder, "path,Cue (ms)\na.wav,1500\n", "start", columns={"start": "Cue (ms)"}) == [("a.wav", 1.5)]


@pytest.mark.parametrize(
    ("header", "role"), [("Speaker Code", "speaker"), ("speeker", "speaker"), ("lable", "label"), ("Split_Set", "fold")]
)
def test_an_unused_column_that_looks_like_a_role_is_named(folder, header, role):
    save(folder / "labels.csv", f"path,text,{header}\na.wav,Oh,x\n")
    (note,) = read_corpus(folder).notes
    assert f"not used: {header!r}. For the {role}, give --column {role}=" in note
    assert not read_corpus(folder, ReadOptions(columns={role: header})).notes


@pytest.mark.parametrize("shown", [20, "hh:mm", "[h]:mm", "h:mm;@", 21, 45, "hh:mm:ss", "[h]:mm:ss"])
def test_a_cell_that_shows_hours_and_minutes_is_ambiguous(folder, shown):
    rows = [["path", "start"], ["a.wav", timedelta(0)], ["a.wav", timedelta(minutes=4)]]
    path = save_workbook(folder / "t.xlsx", {"Clips": rows}, time_format=shown)
    if shown in (20, "hh:mm", "[h]:mm", "h:mm;@"):
        with pytest.raises(CorpusError, match=r"row 3: 0?0:04 in 'start' is stored as hours and minutes"):
            read_corpus(path)
    else:
        assert [clip.start for clip in read_corpus(path).clips] == [0, 240]


def test_msp_podcast_codes(tmp_path):
    rows = [("U", "12"), ("C", "12"), ("X", "Unknown"), ("O", "31")]
    names = [f"MSP-PODCAST_0042_010{number}.wav" for number in range(4)]
    touch(tmp_path, *names)
    text = "FileName,EmoClass,SpkrID\n" + "".join(f"{n},{c},{s}\n" for n, (c, s) in zip(names, rows, strict=True))
    right = [("surprise", "12"), ("contempt", "12"), (None, None), (None, "31")]
    assert [row[1:] for row in read(tmp_path, text, "label", "speaker")] == right
    assert read(tmp_path, text, "label", labels={"O": "other"})[3][1] == "other"
    assert "labels_consensus.csv" in read_corpus(tmp_path).notes[0]


def test_meld_tables_name_the_clips_of_their_own_split_and_no_spans(tmp_path):
    touch(tmp_path, "train_splits/dia4_utt2.mp4", "dev_splits_complete/dia4_utt2.mp4")
    text = "Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID,Season,Episode,StartTime,EndTime\n"
    text += 'Oh.,Eve,joy,4,2,3,9,"00:05:01,250","00:05:03,000"\n'
    right = [("dev_splits_complete/dia4_utt2.mp4", "happiness", "Eve", None, None)]
    assert read(tmp_path, text, *FIELDS, name="dev_sent_emo.csv") == right
    with pytest.raises(CorpusError, match="--root"):
        read(tmp_path, text, name="test_sent_emo.csv")
