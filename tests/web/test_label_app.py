import csv
import io
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import emotune
from emotune.cli.main import app
from emotune.formats.corpus import read_corpus
from emotune.formats.manifest import write_manifest
from emotune.records.clips import AlertRequest
from emotune.records.errors import OptionError
from tests.test_short_segments import with_replies
from tests.web.servers import command

CLASSES = ["anger", "happiness", "neutral", "sadness"]


def rows(manifest):
    with open(manifest, newline="", encoding="utf-8") as file:
        return {Path(row["path"]).name: row for row in csv.DictReader(file)}


def give(client, clip, label, was=None):
    return client.put(f"/clips/{clip['id']}/label", json={"label": label, "was": was})


def names(state):
    return [each["name"] for each in state["classes"] if each["offered"]]


def test_each_clip_offered_is_the_one_that_suggest_gives(labeller, calls, model):
    client = labeller(calls, CLASSES)
    state = client.get("/state").json()
    assert names(state) == CLASSES and "guess" not in state
    for label in CLASSES[:3]:
        clip = state["clip"]
        assert set(clip) == {"id", "name", "speaker", "start", "end", "label"}
        assert clip["name"] == Path(model.suggest(calls, 1, classes=CLASSES)[0].path).name
        state = give(client, clip, label).json()
        assert rows(calls)[clip["name"]]["label"] == label
    assert [each["labels"] for each in state["classes"]] == [9, 9, 9, 8]


def test_the_guess_is_made_without_the_label_and_undo_restores_the_file(labeller, calls):
    client, before = labeller(calls), Path(calls).read_bytes()
    clip, guesses = client.get("/state").json()["clip"], []
    for label in ("anger", "sadness"):
        guesses.append(give(client, clip, label).json()["guess"])
        assert client.get(f"/clips/{clip['id']}/audio").status_code == 200
        assert give(client, clip, None, was=label).json()["changed"] == clip
    assert guesses[0] == guesses[1] and guesses[0]["label"] in names(client.get("/state").json())
    assert Path(calls).read_bytes() == before


def test_a_second_tab_or_server_never_overwrites_a_label(labeller, calls):
    first, second = labeller(calls), labeller(calls)
    clip = second.get("/state").json()["clip"]
    give(first, clip, "anger")
    for client in (first, second):
        answer = give(client, clip, "sadness")
        assert answer.status_code == 409 and "labelled anger" in answer.json()["detail"]
        assert give(client, clip, None, was="sadness").status_code == 409
    assert give(second, clip, "anger").json()["clip"] != clip
    assert rows(calls)[clip["name"]]["label"] == "anger"


def test_labels_given_at_once_all_arrive(labeller, calls):
    clients, clips = [labeller(calls), labeller(calls)], []
    state = clients[0].get("/state").json()
    while state["clip"]:
        clips.append(state["clip"])
        state = clients[0].put(f"/clips/{clips[-1]['id']}/skip").json()
    assert state["skipped"] == len(clips) == 16
    assert clients[0].delete("/skips").json()["clip"] == clips[0]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: give(clients[n % 2], clips[n], CLASSES[n % 4]).raise_for_status(), range(16)))
    assert [rows(calls)[clip["name"]]["label"] for clip in clips] == CLASSES * 4
    assert clients[0].get("/state").json()["clip"] is None


def test_kill_9_loses_no_acknowledged_label_and_no_column(calls, labeller):
    manifest = Path(calls)
    lines = manifest.read_text().splitlines()
    manifest.write_text(
        f"{lines[0]},note\n" + "".join(f'{line},"é, {n}"\n' for n, line in enumerate(lines[1:])), "utf-8"
    )
    before, acknowledged = rows(manifest), {}
    with command("label", manifest, cwd=manifest.parent) as (process, client, _):
        state = client.get("/state").json()
        with pytest.raises(httpx.TransportError):
            for label in CLASSES * 4:
                clip = state["clip"]
                if len(acknowledged) == 3:
                    threading.Timer(0.005, process.kill).start()
                state = give(client, clip, label).json()
                acknowledged[clip["name"]] = label
    after = rows(manifest)
    assert len(acknowledged) >= 3 and after[clip["name"]]["label"] in ("", label)
    acknowledged[clip["name"]] = after[clip["name"]]["label"]
    assert after == {name: row | {"label": acknowledged.get(name, row["label"])} for name, row in before.items()}
    # The page that was open can go on after a restart.
    assert give(labeller(manifest), clip, label).status_code == 200
    assert rows(manifest)[clip["name"]]["label"] == label


def test_a_bare_folder_gets_a_manifest_and_bad_clips_and_copies_are_passed_over(labeller, examples, model, tmp_path):
    (folder := tmp_path / "bare").mkdir()
    for name, source in (("b", "001"), ("c", "001"), ("d", "002")):
        shutil.copy(examples / "clips" / f"{source}.opus", folder / f"{name}.opus")
    (folder / "a.wav").write_bytes(b"broken")
    client = labeller(folder)
    state = client.get("/state").json()
    assert names(state) == list(model.classes)
    assert client.get("/curve").json() == []
    while clip := state["clip"]:
        state = give(client, clip, "sadness" if clip["name"] == "d.opus" else "anger").json()
    labels = [row["label"] for row in rows(folder / "labels.csv").values()]
    assert labels in (["", "anger", "", "sadness"], ["", "", "anger", "sadness"])


def test_only_the_corpuss_own_spans_are_served_and_as_wav(labeller, examples, tmp_path):
    samples, rate = soundfile.read(examples / "clips" / "001.opus")
    soundfile.write(tmp_path / "a.au", samples, rate)
    (tmp_path / "spans.csv").write_text("path,start,end\na.au,0.25,1.5\n")
    client = labeller(tmp_path / "spans.csv")
    played, rate = soundfile.read(
        io.BytesIO(client.get(f"/clips/{client.get('/state').json()['clip']['id']}/audio").content)
    )
    assert rate == 16000 and played == pytest.approx(samples[4000:24000], abs=1e-4)
    for path in ("/clips/0/audio", "/clips/a.au/audio", "/clips/..%2Fspans.csv/audio", "/static/..%2Fsite.py"):
        assert client.get(path).status_code == 404


def test_other_labels_are_left_alone_until_their_class_is_added(labeller, calls):
    client = labeller(calls, "sad,angry")
    state = client.get("/state").json()
    assert (names(state), state["clips"]) == (["anger", "sadness"], 32)
    assert give(client, state["clip"], "neutral").status_code == 422
    state = client.post("/classes", json={"name": " Happy "}).json()
    assert (state["classes"][2], state["clips"]) == ({"name": "happiness", "key": 2, "offered": True, "labels": 8}, 40)
    for body in ({"name": " "}, {"name": "x" * 201}, {"name": "a\x00b"}, {"name": "?"}, {"name": "n/a"}, {}, []):
        assert client.post("/classes", json=body).status_code == 422
    assert client.post("/classes", content=bytes(200_000)).status_code == 413


def test_the_saved_model_and_the_estimate_are_those_of_adapt(labeller, calls, model):
    client = labeller(calls)
    client.post("/classes", json={"name": "a slip of the finger"})
    saved, expected = emotune.load(client.post("/model").json()["path"]), model.adapt(calls)
    assert saved.predict(calls) == expected.predict(calls)
    curve = labeller(calls).get("/curve").json()
    assert [point["labels"] for point in curve] == [8, 11, 16, 23, 32]
    assert [curve[-1]["before"], curve[-1]["uar"]] == [score.uar for score in expected.summary.estimates]
    assert all(point["low"] < point["uar"] <= point["high"] for point in curve)


@pytest.mark.parametrize("classes", [None, "anger,sadness"])
def test_keys_classes_and_the_model_outlast_a_restart(labeller, calls, model, classes):
    client = labeller(calls, classes)
    for name in ("bored to tears", "aloof"):
        state = client.post("/classes", json={"name": name}).json()
    # Enough for nearly every clip to have a label, which changes the classes that `adapt` chooses.
    for label in ["aloof", *["anger", "sadness"] * 6]:
        state = give(client, state["clip"], label).json()
    before = emotune.load(client.post("/model").json()["path"]).predict(calls)
    again = labeller(calls, classes)
    assert again.get("/state").json()["classes"] == state["classes"]
    assert emotune.load(again.post("/model").json()["path"]).predict(calls) == before
    assert model.adapt(calls, classes=classes and f"{classes},aloof").predict(calls) == before


def test_a_class_that_is_switched_off_keeps_its_labels_and_its_key(labeller, calls, model):
    client, labels = labeller(calls), Path(calls).read_bytes()
    first = client.get("/state").json()
    for name in set(names(first)) - {"anger", "sadness"}:
        client.post("/classes", json={"name": name, "offered": False}).raise_for_status()
    assert "two classes" in client.post("/classes", json={"name": "anger", "offered": False}).json()["detail"]
    assert "two classes" in client.post("/renamings", json={"old": "anger", "new": "sad"}).json()["detail"]
    saved = emotune.load(client.post("/model").json()["path"])
    assert saved.predict(calls) == model.adapt(calls, classes="anger,sadness").predict(calls)
    assert names(labeller(calls, "neutral,sadness").get("/state").json()) == ["neutral", "sadness"]
    for name in names(first):
        state = client.post("/classes", json={"name": name}).json()
    assert state["classes"] == first["classes"] and Path(calls).read_bytes() == labels
    Path(calls).with_suffix(".classes.json").write_text("[]")
    assert "labels.classes.json is not a list of classes" in client.get("/state").json()["detail"]


@pytest.mark.parametrize("manifest", [None, "File;Agent\ncall.opus;Ann\n"])
def test_segments_of_calls_give_the_model_and_alert_of_adapt(labeller, examples, model, tmp_path, manifest):
    (folder := tmp_path / "calls").mkdir()
    shutil.copy(examples / "call.opus", folder)
    if manifest:
        (folder / "labels.csv").write_text(manifest)
    alert = AlertRequest("anger", 0.2)
    client = labeller(folder, alert=alert)
    first = client.get("/state").json()["clip"]
    assert first["start"] == model.suggest(folder, 1, alert=alert)[0].start
    give(client, first, "anger")
    assert "alert" in client.post("/classes", json={"name": "anger", "offered": False}).json()["detail"]
    samples, rate = soundfile.read(examples / "call.opus")
    soundfile.write(folder / "later.wav", samples[:, ::-1], rate)
    shutil.copytree(examples / "clips", folder / "short")
    client = labeller(folder, alert=alert)
    give(client, client.get("/state").json()["clip"], "neutral")
    segments = [clip for clip in read_corpus(folder / "labels.csv").clips if clip.end]
    assert (len(segments), len({(clip.speaker, clip.channel) for clip in segments})) == (16, 4)
    assert [dict(clip.extra).get("Agent") for clip in segments[:8]] == [manifest and "Ann"] * 8
    saved, expected = emotune.load(client.post("/model").json()["path"]), model.adapt(folder, alert=alert)
    assert saved.card == expected.card and saved.predict(segments) == expected.predict(segments)


def test_short_replies_are_offered_last_and_the_model_is_that_of_adapt(labeller, examples, model, tmp_path):
    turns, replies = with_replies(examples)
    write_manifest(turns + replies, manifest := tmp_path / "labels.csv")
    client, lengths = labeller(manifest), []
    assert client.get("/clips?show=surest&count=1").json()["total"] == client.get("/state").json()["clips"] == 16
    for _ in turns + replies:
        clip = client.get("/state").json()["clip"]
        lengths.append(clip["end"] - clip["start"])
        assert give(client, clip, CLASSES[len(lengths) % 2]).json()["guess"]
        if len(lengths) in (3, 12):
            assert emotune.load(client.post("/model").json()["path"]).predict(turns) == model.adapt(manifest).predict(
                turns
            )
    assert client.get("/state").json()["clip"] is None
    assert lengths[-6:] == pytest.approx([0.5] * 6)


def test_random_labels_get_an_estimate_near_chance(labeller, calls):
    paths = sorted((Path(calls).parent / "clips").iterdir())
    labels = np.random.default_rng(0).permutation(CLASSES * 12)
    Path(calls).write_text("path,label\n" + "".join(f"{a},{b}\n" for a, b in zip(paths, labels, strict=True)))
    last = labeller(calls).get("/curve").json()[-1]
    assert last["low"] < 25 and last["uar"] < 40


@pytest.mark.parametrize("occupant", ["text", "base", "other clips"])
def test_saving_replaces_only_an_earlier_model_of_the_same_clips(labeller, calls, model, tmp_path, occupant):
    manifest, wanted = Path(calls), tmp_path / "out.emotune"
    lines = manifest.read_text().splitlines(keepends=True)
    other = model.adapt(manifest) if occupant == "other clips" else model
    manifest.write_text("".join(lines[:25]))
    client = labeller(calls)
    wanted.write_text("notes") if occupant == "text" else other.save(wanted)
    before = wanted.read_bytes()
    first = client.post("/model").json()
    give(client, client.get("/state").json()["clip"], "anger")
    second = labeller(calls).post("/model").json()
    assert first["path"] == second["path"] == str(tmp_path / "out-2.emotune")
    assert emotune.load(second["path"]).card.history[-1].labelled == first["labels"] + 1
    assert wanted.read_bytes() == before


def test_the_command_refuses_to_save_over_an_input(calls, model, monkeypatch):
    monkeypatch.chdir(os.path.dirname(calls))
    model.save("base.emotune")
    for options in (
        "-o labels.csv",
        "-o clips/001.opus",
        "-o base.emotune --model base.emotune",
        "-o x.csv --labels x.csv",
    ):
        with pytest.raises(OptionError, match=r"would overwrite the input|is a model, but"):
            CliRunner().invoke(app, f"label labels.csv --port 0 {options}".split(), catch_exceptions=False)


def test_classes_that_the_base_model_lacks_are_learned_from_nothing(labeller, calls):
    client = labeller(calls, "keen,sulky")
    state = client.get("/state").json()
    for label in ("keen", "sulky"):
        assert "Label at least one" in client.post("/model").json()["detail"]
        state = give(client, state["clip"], label).json()
    assert emotune.load(client.post("/model").json()["path"]).classes == ("keen", "sulky")


def test_a_label_that_cannot_be_written_is_not_acknowledged(labeller, calls, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    client = labeller(calls)
    state = client.get("/state").json()
    monkeypatch.setattr(os, "fsync", full_disk)
    answer = give(client, state["clip"], "anger")
    assert answer.status_code == 500 and "No space left" in answer.json()["detail"]
    assert client.get("/state").json() == state
