import json
import logging
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

import emotune
from emotune.audio.decode import decode
from emotune.cli.main import app
from emotune.records.errors import ModelError, OptionError
from tests.audio.recordings import encode


@pytest.fixture(scope="module")
def untidy(examples, tmp_path_factory):
    """A manifest with one of each fault, and the seconds of audio in it."""
    folder = tmp_path_factory.mktemp("untidy")
    audio = [decode(emotune.Clip(str(path))) for path in sorted((examples / "clips").iterdir())[:5]]
    for name, samples in zip(("a", "b", "c", "cut", "silent"), [*audio[:4], np.zeros(16000)], strict=True):
        encode(folder / f"{name}.wav", samples, 16000, "pcm_s16le")
    encode(folder / "copy.mp3", audio[0] / 2, 16000, "libmp3lame")
    (folder / "cut.wav").write_bytes((folder / "cut.wav").read_bytes()[:40_000])
    (folder / "text.wav").write_text("not audio")
    rows = ["a.wav,anger,03,1", "copy.mp3,sad,03,2", "b.wav,angery,3,1", "c.wav,,,", "cut.wav,anger,04,2"]
    rows += ["silent.wav,anger,04,2", "text.wav,anger,04,2", "gone.wav,anger,04,2"]
    (folder / "calls.csv").write_text("\n".join(["path,label,speaker,fold", *rows]))
    return folder / "calls.csv", (sum(map(len, audio[:3])) + len(audio[0]) + 20_000 + 16000) / 16000


def run(*arguments):
    return CliRunner().invoke(app, ["check", *map(str, arguments)], catch_exceptions=False)


def test_every_fault_is_found_even_with_warnings_off_and_a_warm_cache(untidy, caplog):
    manifest, seconds = untidy
    emotune.check(manifest)
    assert not caplog.records
    with caplog.at_level(logging.ERROR):
        result = emotune.check(manifest)
    statuses = {each.clip.path.removeprefix(str(manifest.parent))[1:]: each.status for each in result.problems}
    assert statuses == {"gone.wav": "missing", "text.wav": "broken", "cut.wav": "damaged", "silent.wav": "no_speech"}
    (copies,) = result.duplicates
    assert (copies.clips, copies.conflicts) == (result.corpus.clips[:2], ("label", "fold"))
    assert [(each.found, each.likely) for each in result.spellings] == [("angery", "anger"), ("3", "03")]
    assert result.speakers == {"03": {"anger": 1, "sadness": 1}, "04": {"anger": 4}, "3": {"angery": 1}}
    assert (result.labelled, result.seconds) == (7, pytest.approx(seconds, abs=0.1))
    assert "Speakers in more than one fold make scores too high: 03." in result.notes


def test_the_command_fails_on_bad_files_in_text_and_in_json(untidy):
    text, data = run(untidy[0]), run(untidy[0], "--json")
    assert text.exit_code == data.exit_code == 1
    assert (
        "Found 1 missing clip, 1 broken clip, 1 damaged file, 1 clip without speech, 1 duplicate, 2 doubtful"
        in text.stdout
    )
    found = json.loads(data.stdout)
    assert (found["ok"], found["clips"], found["hours"]) == (False, 8, pytest.approx(untidy[1] / 3600, rel=0.01))
    assert [clip["label"] for clip in found["duplicates"][0]["clips"]] == ["anger", "sadness"]


def test_copies_and_silence_alone_do_not_fail(untidy, tmp_path):
    for name in ("a.wav", "copy.mp3", "silent.wav"):
        shutil.copy(untidy[0].parent / name, tmp_path)
    result = run(tmp_path)
    assert result.exit_code == 0
    assert "Found 1 clip without speech, 1 duplicate." in result.stdout


def test_without_an_encoder_the_rest_is_still_checked(examples, monkeypatch):
    def unavailable(*arguments):
        raise ModelError("No network.")

    monkeypatch.setattr("emotune.dataset.get_extractor", unavailable)
    result = emotune.check(examples / "labels.csv")
    assert (result.ok, result.judged, result.duplicates) == (True, 0, ())
    assert result.notes == ("The search for wrong labels was skipped. No network.",)
    assert emotune.check(examples / "labels.csv", labels=False).notes == ()


def test_a_wrong_feature_set_is_refused(examples):
    with pytest.raises(OptionError, match="Unknown feature set"):
        emotune.check(examples / "labels.csv", features="wisper")


def test_a_feature_table_with_a_wrong_label_that_a_copy_repeats(tmp_path):
    random = np.random.default_rng(0)
    values = random.normal(size=(120, 30)) + np.tile(random.normal(size=(2, 30)), (60, 1))
    labels = ["anger", "neutral"] * 60
    values[1], labels[0], values[119, 3] = values[0], "neutral", np.nan
    rows = [",".join([f"clip{n}", labels[n], *map(str, row)]) for n, row in enumerate(values)]
    (tmp_path / "table.csv").write_text("\n".join(["name,label," + ",".join(f"f{n}" for n in range(30)), *rows]))
    found = json.loads(run(tmp_path / "table.csv", "--json").stdout)
    assert [(each["path"], each["likely"]) for each in found["suspects"]] == [("clip0", "anger")]
    assert [(each["path"], each["status"]) for each in found["problems"]] == [("clip119", "broken")]
    assert (found["judged"], found["hours"], len(found["duplicates"])) == (118, None, 1)
    assert "Of the 118 labels that were checked, 1 may be wrong" in " ".join(run(tmp_path / "table.csv").stdout.split())


def test_a_wrong_label_in_real_speech(shared):
    clips = emotune.corpus(shared / "corpora" / "manifests" / "emodb.csv").clips
    clips = [clip for clip in clips if clip.label in ("anger", "sadness")][::2]
    flipped = clips[0]._replace(label={"anger": "sadness", "sadness": "anger"}[clips[0].label])
    result = emotune.check([flipped, *clips[1:]], features="prosody204")
    assert [(each.clip, each.likely) for each in result.suspects] == [(flipped, clips[0].label)]


def test_the_clips_without_speech_are_those_that_predict_refuses(shared):
    clips = emotune.corpus(shared / "corpora/manifests/sounds.csv").clips[::12]
    refused = {each.path for each in emotune.load().predict(clips) if each.status == "no_speech"}
    with_encoder, without = ({each.clip.path for each in emotune.check(clips, labels=on).problems} for on in (1, 0))
    assert with_encoder == refused != without
