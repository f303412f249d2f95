import parselmouth
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call

from emotune.formats.timeline.reader import read_turns
from emotune.formats.timeline.turns import Turn
from emotune.records.errors import CorpusError

RTTM = "SPEAKER call 1 0.1 0.2 <NA> <NA> 007 <NA> <NA>\nSPEAKER call 2 3 1.5 <NA> <NA> Zoë <NA> <NA>\n"
TURNS = [Turn(0.1, 0.3, "007", 1), Turn(3, 4.5, "Zoë", 2)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("turns") / "turns.txt"

    def read(text, encoding="utf-8", **options):
        path.write_bytes(text.encode(encoding))
        return read_turns(path, "audio/call.wav", **options)

    return read


def praat_grid(path, tiers, form="Save as text file"):
    """A file that Praat itself writes, with a point tier first."""
    grid = parselmouth.TextGrid(0, 10, ["marks", *tiers], ["marks"])
    call(grid, "Insert point", 1, 2.5, "a mark")
    for number, intervals in enumerate(tiers.values(), 2):
        for index, (start, end, text) in enumerate(intervals, 1):
            call(grid, "Insert boundary", number, start)
            call(grid, "Insert boundary", number, end)
            call(grid, "Set interval text", number, 2 * index, text)
    call(grid, form, str(path))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        RTTM,
        RTTM.replace("\n", "\r\n\r\n").replace(" ", "\t"),
        RTTM.replace(".", ",").replace("SPEAKER", "speaker"),
        RTTM.replace(" <NA>\n", "\n"),
        RTTM.replace("call", "my call 2"),
        RTTM.replace("\nS", " a note\n\ufeffS"),
        ";; a comment\nSPKR-INFO call 1 <NA> <NA> <NA> unknown 007 <NA> <NA>\n" + RTTM,
        RTTM.replace("call", "other").replace(" 3 ", " 8 ") + RTTM,
    ],
)
def test_rttm_gives_onset_plus_duration(read, text, encoding):
    assert read(text, encoding) == TURNS


def test_rttm_names_may_hold_spaces_or_be_missing(read):
    assert [turn.speaker for turn in read(RTTM.replace("007", "Ann Lee").replace("Zoë", "<NA>"))] == ["Ann Lee", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no turns"),
        ("path,start,end\na.wav,0,1\n", "no turns"),
        (RTTM + "SPEAKER call 1 7", "line 3"),
        (RTTM.replace("1.5", "-1"), "line 2.*from 3.0 to 2.0"),
        (RTTM.replace("1.5", "nan"), "line 2"),
        (RTTM.replace("call", "a") + RTTM.replace("call", "b"), "2 recordings"),
    ],
)
def test_bad_rttm_names_its_cause(read, text, message):
    with pytest.raises(CorpusError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("1\n00:00:02,000 --> 00:00:03,000\nGood morning.\n", "SRT"),
        ("WEBVTT\n\n00:02.000 --> 00:03.000\nSPEAKER 1: Good morning.\n", "WebVTT"),
        ('{"segments": [{"start": 2, "end": 3}]}', "JSON"),
        ("2.000000\t3.000000\tann\n", "Audacity"),
        ("call A ann 2.00 3.00 good morning\n", "STM"),
        ('<?xml version="1.0"?>\n<Trans version="1"></Trans>', "Transcriber"),
        ("@UTF8\n@Begin\n", "CHAT"),
    ],
)
def test_other_formats_are_refused_by_name(read, text, name):
    with pytest.raises(CorpusError, match=f"found .*{name}.*RTTM"):
        read(text)


def test_a_binary_textgrid_is_refused_by_name(tmp_path):
    with pytest.raises(CorpusError, match="binary TextGrid"):
        read_turns(praat_grid(tmp_path / "a", {"Ann": [(1, 2, "x")]}, "Save as binary file"), "call.wav")


EAF = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT FORMAT="3.0">
<HEADER TIME_UNITS="milliseconds"><MEDIA_DESCRIPTOR MEDIA_URL="file:///call.wav"/></HEADER>
<TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="250"/><TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="2500"/>
<TIME_SLOT TIME_SLOT_ID="ts3" TIME_VALUE="6000"/><TIME_SLOT TIME_SLOT_ID="ts4"/>
</TIME_ORDER>
<TIER TIER_ID="utterance@Z" PARTICIPANT="Zoë"><ANNOTATION>
<ALIGNABLE_ANNOTATION TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2"><ANNOTATION_VALUE>well</ANNOTATION_VALUE>
</ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="parts" PARENT_REF="utterance@Z"><ANNOTATION>
<ALIGNABLE_ANNOTATION TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts4"/></ANNOTATION></TIER>
<TIER TIER_ID="Bo"><ANNOTATION>
<ALIGNABLE_ANNOTATION TIME_SLOT_REF1="ts2" TIME_SLOT_REF2="ts3"><ANNOTATION_VALUE/></ALIGNABLE_ANNOTATION>
</ANNOTATION></TIER>
</ANNOTATION_DOCUMENT>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_top_tier_of_an_eaf_file_is_a_speaker(read, encoding):
    assert read(EAF, encoding) == [Turn(0.25, 2.5, "Zoë"), Turn(2.5, 6, "Bo")]
    shifted = EAF.replace("MEDIA_URL", 'TIME_ORIGIN="1000" MEDIA_URL')
    assert read(shifted, encoding, tiers=["Bo"]) == [Turn(3.5, 7, "Bo")]


@pytest.mark.parametrize(
    ("text", "tiers", "message"),
    [
        (EAF.replace("?>", '?><!DOCTYPE a [<!ENTITY e "x">]>'), [], "DOCTYPE"),
        (EAF[:-30], [], "cut short"),
        (EAF, ["parts"], "no times of its own"),
        (EAF, ["Cy"], "--tier"),
    ],
)
def test_bad_eaf_names_its_cause(read, text, tiers, message):
    with pytest.raises(CorpusError, match=message):
        read(text, tiers=tiers)


def test_missing_files_and_old_encodings_are_refused(read, tmp_path):
    with pytest.raises(CorpusError, match="UTF-8"):
        read(RTTM, "cp1252")
    with pytest.raises(CorpusError, match="Cannot read"):
        read_turns(tmp_path / "missing.rttm", "call.wav")


@pytest.mark.parametrize("form", ["Save as text file", "Save as short text file", "Save as chronological text file"])
@pytest.mark.parametrize("name", ["Ann", '李"明"'])
def test_each_tier_of_a_textgrid_is_a_speaker(tmp_path, form, name):
    tiers = {name: [(1e-05, 2, 'say "5" ! 7\n= 3'), (4, 5, "silent")], "Bo": [(1.5, 3, "x")], "words": [(1, 2, "say")]}
    path = praat_grid(tmp_path / "a.TextGrid", tiers, form)
    assert read_turns(path, "call.wav") == [Turn(1e-05, 2, name), Turn(1.5, 3, "Bo")]
    assert read_turns(path, "call.wav", ["Bo"]) == [Turn(1.5, 3, "Bo")]
    with pytest.raises(CorpusError, match=r"Bo.*--tier"):
        read_turns(path, "call.wav", ["Bo", "Cy"])


def test_a_tier_of_speakers_names_them(tmp_path):
    path = praat_grid(tmp_path / "a", {"text": [(1, 2, "hello")], "Speaker": [(1, 2, "A"), (3, 4, "B")]})
    assert read_turns(path, "call.wav") == [Turn(1, 2, "A"), Turn(3, 4, "B")]


def test_words_are_not_taken_for_turns(tmp_path):
    with pytest.raises(CorpusError, match="--tier"):
        read_turns(praat_grid(tmp_path / "a", {"words": [(1, 2, "hi")], "phones": [(1, 2, "h")]}), "call.wav")


@pytest.fixture(scope="module")
def grid_text(tmp_path_factory):
    return praat_grid(tmp_path_factory.mktemp("grid") / "a", {"Ann": [(1, 2, "x"), (3, 4, "y")]}).read_text()


@given(st.floats(0, 0.98))
def test_a_textgrid_that_is_cut_short_is_refused(read, grid_text, share):
    with pytest.raises(CorpusError):
        read(grid_text[: int(share * len(grid_text))])


@given(st.booleans(), st.floats(0, 1), st.text('"!\n -e.019<>NA', max_size=8), st.integers(0, 9))
def test_mangled_files_give_sound_turns_or_one_error(read, grid_text, is_grid, share, inserted, removed):
    text = grid_text if is_grid else RTTM
    at = int(share * len(text))
    try:
        assert all(0 <= turn.start <= turn.end for turn in read(text[:at] + inserted + text[at + removed :]))
    except CorpusError as error:
        assert "turns.txt" in str(error)
