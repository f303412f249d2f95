import csv

import numpy as np
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from emotune.formats.corpus import read_corpus
from emotune.formats.feature_table import FEATURE_FORMATS, write_features
from emotune.records.clips import Clip, ReadOptions
from emotune.records.errors import CorpusError, OptionError
from tests.formats.builders import save, touch

CLIPS = [
    Clip("a, 'b'.wav", "anger", "007", 0.5, 1234.567891, "1", 2),
    Clip("=cmd()", None, "Zoë"),
    Clip("gone.wav", 'my "own"', None, fold="2"),
]
VALUES = np.array([[0.1, -1e-30, 3], [1e30, 0, 7], [1, 2, 3]], np.float32)
COLUMNS = ("f0 mean", "duration", "mfcc[1]")


def vectors(corpus):
    return np.stack([clip.vector for clip in corpus.clips])


@pytest.mark.parametrize("suffix", FEATURE_FORMATS)
def test_written_features_read_back(tmp_path, suffix):
    path = tmp_path / f"features{suffix}"
    write_features(path, CLIPS, COLUMNS, VALUES, ["ok", "ok", "error"])
    corpus = read_corpus(path)
    assert corpus.columns == COLUMNS
    assert [clip._replace(vector=None) for clip in corpus.clips] == CLIPS
    np.testing.assert_array_equal(vectors(corpus), [*VALUES[:2], [np.nan] * 3])


@pytest.mark.parametrize("suffix", FEATURE_FORMATS)
@settings(max_examples=10)
@given(values=arrays(np.float32, (3, 40), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)))
def test_every_float32_reads_back_exactly(tmp_path_factory, suffix, values):
    path = tmp_path_factory.mktemp("exact") / f"features{suffix}"
    write_features(path, CLIPS, [f"f{n}" for n in range(40)], values, ["ok"] * 3)
    np.testing.assert_array_equal(vectors(read_corpus(path)), values)


def test_other_programs_read_what_is_written(tmp_path):
    for suffix in FEATURE_FORMATS:
        write_features(tmp_path / f"f{suffix}", CLIPS, COLUMNS, VALUES, ["ok", "no_speech", "ok"])
    with open(tmp_path / "f.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["path"], row["mfcc[1]"]) for row in rows[:2]] == [("a, 'b'.wav", "3"), ("'=cmd()", "")]
    assert pyarrow.parquet.read_table(tmp_path / "f.parquet")["mfcc[1]"].to_pylist() == [3, None, 3]
    with np.load(tmp_path / "f.npz", allow_pickle=False) as archive:
        assert list(archive["status"]) == ["ok", "no_speech", "ok"]
        np.testing.assert_array_equal(archive["features"][0], VALUES[0])
    assert "'=cmd()',?,'Zoë',?,?,?,?,'no_speech',?,?,?\n" in (tmp_path / "f.arff").read_text("utf-8")


def test_an_unknown_extension_lists_the_known_ones(tmp_path):
    with pytest.raises(OptionError, match=r"\.parquet"):
        write_features(tmp_path / "f.mat", CLIPS, COLUMNS, VALUES, ["ok"] * 3)


@pytest.mark.parametrize(("name", "rows"), [("smilextract-live.arff", 1), ("emobase-nominal.arff", 6)])
def test_real_arff_files(shared, name, rows):
    corpus = read_corpus(shared / "formats" / name)
    last = (shared / "formats" / name).read_text().split()[-1].split(",")
    assert vectors(corpus).shape == (rows, 988)
    assert corpus.columns[0] == "pcm_intensity_sma_max"
    assert corpus.clips[-1].label == last[-1]
    np.testing.assert_array_equal(corpus.clips[-1].vector, np.array(last[-989:-1], np.float32))


@pytest.mark.parametrize(
    "text",
    [
        "name;frameTime;f0;energy;class\n'unknown';0.000000;1.205e+02;0.25;sad\n'unknown';0.000000;1234.5;-1;?\n",
        ",f0,energy,emotion\n0,120.5,0.25,sad\n1,1234.5,-1,\n",
        "Export\n\nf0;energy;label\nHz;dB;\n120,5;0,25;sad\n;;\n1.234,5;-1;\n",
        "id,f0,energy,age,label\nu1,120.5,0.25,31,sad\nid,f0,energy,age,label\nu2,1234.5,-1,40,\nTotal,1355,-0.75,,\n",
    ],
)
def test_feature_tables_of_other_programs(tmp_path, text):
    corpus = read_corpus(save(tmp_path / "t.csv", text))
    assert corpus.columns == ("f0", "energy")
    assert vectors(corpus).tolist() == [[120.5, 0.25], [1234.5, -1]]
    assert [clip.label for clip in corpus.clips] == ["sadness", None]
    assert len({clip.path for clip in corpus.clips}) == 2


def test_pandas_table_with_numbered_columns_and_a_segment_index(tmp_path):
    numbers = ",".join(map(str, range(13)))
    text = f"file,start,end,{numbers}\na.wav,0 days,0 days 00:00:01.500000,{numbers}.5\n"
    corpus = read_corpus(save(tmp_path / "t.csv", text))
    assert corpus.clips[0][:5] == ("a.wav", None, None, 0, 1.5)
    assert vectors(corpus).tolist() == [[*range(12), 12.5]]


def test_ratings_and_scores_beside_audio_are_not_features(tmp_path):
    touch(tmp_path, "a.wav")
    for extra in (["valence", "snr", "words"], ["confidence", *(f"p_{n}" for n in range(20))]):
        table = save(tmp_path / "t.csv", f"path,{','.join(extra)}\na.wav{',0.5' * len(extra)}\n")
        assert read_corpus(table).columns is None
    table = save(tmp_path / "metadata.csv", f"path,{','.join(f'r{n}' for n in range(20))}\na.wav{',0.5' * 20}\n")
    for corpus in (read_corpus(table), read_corpus(table, ReadOptions(root=str(tmp_path))), read_corpus(tmp_path)):
        assert corpus.columns is None
        assert "not its 20 columns of numbers" in corpus.notes[0]
    (tmp_path / "a.wav").unlink()
    assert len(read_corpus(table).columns) == 20


@pytest.mark.parametrize(("name", "value"), [("q{}", "3"), ("rater{}", "2.5"), ("meanAngerLevel{}", "51.25")])
def test_ratings_whose_audio_is_elsewhere_are_refused(tmp_path, name, value):
    text = f"fileName,{','.join(map(name.format, range(24)))}\nclip{f',{value}' * 24}\n"
    with pytest.raises(CorpusError, match="--root"):
        read_corpus(save(tmp_path / "t.csv", text))


def test_codes_for_the_label_are_not_features(tmp_path):
    rows = "".join(f"{n}.5,{n % 5}.25,{n % 2},{('sad', 'calm')[n % 2]}\n" for n in range(20))
    for code in ("y", "label_encoded", "EmotionNum"):
        assert read_corpus(save(tmp_path / "t.csv", f"f0,f1,{code},label\n{rows}")).columns == ("f0", "f1")
    with pytest.raises(CorpusError, match="'outcome' is a code for the label"):
        read_corpus(save(tmp_path / "t.csv", f"f0,f1,outcome,label\n{rows}"))


ARFF = "@relation r\n@attribute f0 numeric\n@attribute f1 numeric\n@attribute mood {low,high}\n@data\n"


def test_the_last_nominal_attribute_is_the_label(tmp_path):
    corpus = read_corpus(save(tmp_path / "t.arff", ARFF + "% note\n1, 2, 'low'\n3,?,high\n"))
    assert [clip.label for clip in corpus.clips] == ["low", "high"]
    np.testing.assert_array_equal(vectors(corpus), [[1, 2], [3, np.nan]])


@pytest.mark.parametrize(
    "row", ["1,2,low % it's, so", "1\t2\tlow", "1 2 'low'%x", "1,2,low,{2}", "1, 2, 'low', {0.5} % heavy"]
)
def test_arff_rows_split_as_in_weka(tmp_path, row):
    corpus = read_corpus(save(tmp_path / "t.arff", f"{ARFF}{row}\n3,4,'50% {{1}}'\n"))
    assert [clip.label for clip in corpus.clips] == ["low", "50% {1}"]
    assert vectors(corpus).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,2,low\n1,2", "line 7: 2 values for 3 attributes"),
        ("{0 1}", "sparse"),
        ("1,2,low\n1,2,low\n1,x,low\n", "row 8: 'x' in 'f1' is not a number"),
        ("1,x,low\n", "row 6: 'x' in 'f1' is not a number"),
        ("", "no rows"),
    ],
)
def test_broken_arff(tmp_path, rows, message):
    with pytest.raises(CorpusError, match=message):
        read_corpus(save(tmp_path / "t.arff", ARFF + rows))


def test_pickles_in_npz_are_refused(tmp_path):
    np.savez(tmp_path / "t.npz", features=np.array([[{}]], object))
    with pytest.raises(CorpusError, match="without object arrays"):
        read_corpus(tmp_path / "t.npz")


def test_a_first_row_of_measurements_is_not_taken_for_a_header(tmp_path):
    with pytest.raises(CorpusError, match="begins with numbers"):
        read_corpus(save(tmp_path / "t.csv", "0.5,-1.25,sad\n0.25,2.5,calm\n"))


def test_features_of_a_published_corpus_keep_its_terms(tmp_path):
    corpus = read_corpus(save(tmp_path / "t.csv", "name;f0;f1\n'03a01Fa';1;2\n'08a01Wa';3;4\n"))
    assert (corpus.terms, [clip.speaker for clip in corpus.clips]) == ("CC BY 4.0", ["03", "08"])


def test_npz_text_that_is_not_unicode_is_refused(tmp_path):
    np.savez(tmp_path / "t.npz", features=np.ones((1, 2)), label=np.array([2**31], np.uint32).view("U1"))
    with pytest.raises(CorpusError, match="cannot be read as NPZ"):
        read_corpus(tmp_path / "t.npz")


def test_a_manifest_whose_audio_is_missing_does_not_become_a_feature_table(tmp_path):
    with pytest.raises(CorpusError, match=r"--root.*rename 'file_id' to 'name'"):
        read_corpus(save(tmp_path / "t.csv", "file_id,snr,words,label\na,20.5,7,sad\n"))
    assert read_corpus(save(tmp_path / "t.csv", "name,snr,words,label\na.wav,20.5,7,sad\n")).columns == ("snr", "words")
