import pytest

from emotune.formats.corpus import corpus_files, read_corpus
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError
from tests.formats.builders import save, seen, touch

FIELDS = ("label", "speaker", "start", "end")


def kaldi(root, scp="r1 wav/a b.wav\nr2\twav/c.wav\n", **files):
    touch(root, "wav/a b.wav", "wav/c.wav")
    for name, text in {"wav.scp": scp, **files}.items():
        save(root / "data" / "train" / name, text)
    return root / "data" / "train"


def test_kaldi_with_segments(tmp_path):
    folder = kaldi(tmp_path, segments="u1 r1 0.5 2\nu2 r1 2 -1 1\n", utt2spk="u1 007\nu2 008\n", utt2emo="u2 ang\n")
    corpus = read_corpus(folder)
    assert seen(corpus, tmp_path, *FIELDS, "channel") == [
        ("wav/a b.wav", None, "007", 0.5, 2, None),
        ("wav/a b.wav", "anger", "008", 2, None, 2),
    ]
    assert read_corpus(folder / "wav.scp").clips == corpus.clips
    assert str(folder / "utt2emo") in corpus_files(folder, corpus)


def test_kaldi_sides_are_channels_unless_each_has_its_own_file(tmp_path):
    for sides, channels in (("r1 one B\nr2 two A\n", [2, 1]), ("r1 one A\nr2 one B\n", [None, None])):
        assert [clip.channel for clip in read_corpus(kaldi(tmp_path, reco2file_and_channel=sides)).clips] == channels


def test_kaldi_speakers_that_equal_the_utterances_are_unknown(tmp_path):
    corpus = read_corpus(kaldi(tmp_path, utt2spk="r1 r1\nr2 r2\n"))
    assert seen(corpus, tmp_path, "speaker", "start") == [("wav/a b.wav", None, None), ("wav/c.wav", None, None)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"scp": "r1 sox wav/c.wav -t wav - |\n"}, "Commands are never run"),
        ({"scp": "r1 wav.ark:17\n"}, "archives are not read"),
        ({"scp": "r1 wav/c.wav\nr1 wav/d.wav\n"}, "line 2: the id 'r1' is there twice"),
        ({"segments": "u1 r9 0 1\n"}, "needs a recording of wav.scp"),
        ({"utt2emo": "u1 sad\n"}, "shares no id"),
    ],
)
def test_kaldi_refusals(tmp_path, files, message):
    with pytest.raises(CorpusError, match=message):
        read_corpus(kaldi(tmp_path, **files))


@pytest.mark.parametrize("storage", ["csv", "parquet", "pkl"])
def test_a_database_that_audformat_itself_wrote(tmp_path, storage):
    audformat = pytest.importorskip("audformat")
    files = ["wav/a.wav", "wav/b.wav"]
    touch(tmp_path, *files, "wav/unused.wav")
    database = audformat.Database("calls", license=audformat.define.License.CC_BY_NC_4_0)
    tables = {
        "files": (audformat.filewise_index(files), "speaker", ["007", "008"]),
        "emotion.test": (
            audformat.segmented_index([files[0]] * 2, ["0.5s", "61s"], ["2s", None]),
            "emotion",
            ["sad", None],
        ),
        "emotion.train": (audformat.filewise_index(files[1]), "emotion", ["angry"]),
    }
    for name, (index, column, values) in tables.items():
        database[name] = audformat.Table(index)
        database[name][column] = audformat.Column()
        database[name][column].set(values)
    database.save(str(tmp_path), storage_format=storage)
    if storage == "pkl":
        with pytest.raises(CorpusError, match="Pickled tables are never opened"):
            read_corpus(tmp_path)
        return
    corpus = read_corpus(tmp_path)
    assert seen(corpus, tmp_path, *FIELDS) == [
        ("wav/a.wav", "sadness", "007", 0.5, 2),
        ("wav/a.wav", None, "007", 61, None),
        ("wav/b.wav", "anger", "008", None, None),
    ]
    assert (corpus.layout, corpus.terms) == ("audformat", "CC BY-NC 4.0")


def test_audformat_raters_who_disagree_must_be_chosen_between(tmp_path):
    touch(tmp_path, "a.wav")
    save(tmp_path / "db.yaml", "tables:\n  votes:\n    columns: {r1: {scheme_id: emotion}, r2: {scheme_id: emotion}}\n")
    save(tmp_path / "db.votes.csv", "file,r1,r2\na.wav,sad,calm\n")
    with pytest.raises(CorpusError, match="--column label=votes/r2"):
        read_corpus(tmp_path)
    assert read_corpus(tmp_path, ReadOptions(columns={"label": "votes/r2"})).classes == ("calm",)


def test_yaml_tags_run_nothing(tmp_path):
    save(tmp_path / "db.yaml", f"tables: !!python/object/apply:os.mkdir [{(tmp_path / 'ran').as_posix()}]\n")
    with pytest.raises(CorpusError, match="describes no tables"):
        read_corpus(tmp_path)
    assert not (tmp_path / "ran").exists()
