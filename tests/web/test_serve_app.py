import io
import json
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

import av
import httpx
import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner
from websockets.sync.client import connect

from emotune.audio.decode import decode
from emotune.cli.main import app
from emotune.records.clips import AlertRequest, Clip
from emotune.records.runtime import Runtime
from emotune.web import admission
from emotune.web.serve_app import serve_app
from tests.web.servers import command, endless_timeline, running, wait_for_requests


def printed(*arguments):
    result = CliRunner().invoke(app, [*arguments, "--format", "jsonl"], catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


def post(client, route, path, **fields):
    return client.post(route, files={"file": (path.name, path.read_bytes())}, data=fields)


def wav(samples, rate=16000):
    soundfile.write(content := io.BytesIO(), samples, rate, format="WAV")
    return content.getvalue()


def live(client, query=""):
    return connect(f"ws://{client.base_url.netloc.decode()}/live?{query}", proxy=None)


def half_sent(client, length, sent=0):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30)
    connection.sendall(
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data; boundary=b\r\n"
        b'Content-Length: %d\r\n\r\n--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n%s'
        % (length, bytes(sent))
    )
    return connection


def test_predictions_equal_the_command_lines_alone_and_in_a_crowd(served, examples, monkeypatch):
    monkeypatch.chdir(examples / "clips")
    paths = sorted((examples / "clips").iterdir())[:4]
    expected = printed("predict", *(path.name for path in paths))
    assert len({row["confidence"] for row in expected}) > 1
    assert post(served, "/predict", paths[0]).json() == expected[0]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda path: post(served, "/predict", path).json(), paths)) == expected
    assert [post(served, "/predict?classes=sad,angry", paths[0], speaker="s1", coverage="0.9").json()] == printed(
        "predict", paths[0].name, "--classes", "anger,sadness", "--speaker", "s1", "--coverage", "0.9"
    )


def test_a_timeline_equals_the_command_lines(served, examples, monkeypatch):
    monkeypatch.chdir(examples)
    answer = post(served, "/timeline", examples / "call.opus", channel="2").json()
    assert len(answer["segments"]) == 4
    assert answer["segments"] == printed("timeline", "call.opus", "--channel", "2")
    assert answer["seconds"] == pytest.approx(soundfile.info("call.opus").duration, abs=0.05)


def test_voices_are_told_apart_even_in_a_short_recording(served, examples):
    answer = post(served, "/timeline", examples / "call.opus", speakers="2", split_channels="false", whole_up_to="60")
    assert [row["speaker"][-9:] for row in answer.json()["segments"]] == ["speaker 1", "speaker 2"] * 4


def test_streamed_rows_and_exports_equal_the_command_lines_and_carry_the_alert(model, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(examples)
    alerting = model.adapt("labels.csv", alert=AlertRequest("anger", 0.2))
    alerting.save(tmp_path / "m.emotune")
    with running(lambda access: serve_app(alerting, access, Runtime(jobs=1), queue=4, max_upload=10**6)) as client:
        assert client.get("/health").json()["alert"] == "anger"
        head, *rows, tail = map(json.loads, post(client, "/timeline?stream=true", examples / "call.opus").iter_lines())
        assert (head["channels"], tail, {type(row["alert"]) for row in rows}) == (2, {"warnings": []}, {bool})
        for verb, format, suffix in (
            ("timeline", "csv", "csv"),
            ("timeline", "textgrid", "TextGrid"),
            ("summary", "csv", "csv"),
            ("timeline", "report", "html"),
        ):
            option, path = "--report" if format == "report" else "-o", tmp_path / f"{verb}.{suffix}"
            CliRunner().invoke(app, [verb, "call.opus", "--model", str(tmp_path / "m.emotune"), option, str(path)])
            body = {"recordings": [head | {"segments": rows}], "format": format, "summary": verb == "summary"}
            assert client.post("/export", json=body).content == path.read_bytes()
        twice, wrong = [head | {"segments": rows}] * 2, [head | {"segments": [rows[0] | {"p_anger": "much"}]}]
        for body in (
            {"recordings": twice, "format": "vtt"},
            {"recordings": twice, "format": "doc"},
            {"recordings": wrong},
            {},
        ):
            assert client.post("/export", json=body).status_code == 422


@pytest.mark.parametrize(("container", "codec"), [("wav", "adpcm_ms"), ("aiff", "pcm_s16be"), ("asf", "wmav2")])
def test_what_browsers_do_not_play_comes_back_as_wav(served, tmp_path, container, codec):
    tone = np.sin(np.arange(32000) * 2 * np.pi * 440 / 16000).astype(np.float32) / 2
    with av.open(path := tmp_path / "tone", "w", container) as file:
        stream = file.add_stream(codec, 16000, layout="mono", bit_rate=32000)
        frame = av.AudioFrame.from_ndarray(tone[None], "flt", "mono")
        frame.sample_rate, frame.pts = 16000, 0
        file.mux(stream.encode(frame) + stream.encode())
    samples, rate = soundfile.read(io.BytesIO(post(served, "/audio", path).content))
    assert len(samples) / rate == pytest.approx(2, abs=0.1) and samples.std() == pytest.approx(tone.std(), rel=0.1)
    assert np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples) == pytest.approx(440, abs=1)


def test_silence_is_a_result_and_not_an_error(served):
    files = {"file": ('<b>"ü.wav', wav(np.zeros(16000)))}
    row = served.post("/predict", files=files).json()
    assert (row["status"], row["label"], row["path"][:3], row["path"][-5:]) == ("no_speech", None, "<b>", "ü.wav")
    assert served.post("/timeline", files=files).json()["segments"] == []


@pytest.mark.parametrize("route", ["/predict", "/timeline", "/timeline?stream=true"])
@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ({"files": {"file": ("notes.wav", b"not audio at all")}}, "notes.wav: not audio"),
        ({"files": {"file": ("empty.wav", b"")}}, "empty.wav: "),
        ({"files": {"audio": ("a.wav", b"x")}}, "no file named 'file'"),
        ({"files": [("file", ("a.wav", b"x")), ("file", ("b.wav", b"x"))]}, "Too many files"),
        ({"content": b"RIFF"}, "not a multipart form"),
        ({"content": b"RIFF", "headers": {"Content-Type": "multipart/form-data; boundary=b"}}, "cannot be read"),
        ({"data": {"clases": "a,b"}}, "Unknown option 'clases'"),
        ({"data": {"classes": "anger,zeal"}}, "does not know zeal"),
        ({"data": {"channel": "left"}}, "channel: Input should be a valid integer"),
        ({"data": {"channel": "2"}}, "no channel 2"),
    ],
)
def test_bad_requests_get_422_with_the_cause(served, route, sent, cause):
    silence = {"files": {"file": ("a.wav", wav(np.zeros(16000)))}} if "data" in sent else {}
    answer = served.post(route, **sent, **silence)
    assert (answer.status_code, cause in answer.json()["detail"]) == (422, True), answer.text
    wait_for_requests(served, 0)


def test_a_small_file_of_very_long_audio_is_refused(served):
    soundfile.write(content := io.BytesIO(), np.zeros(4000 * 601, np.int16), 4000, format="FLAC")
    answer = served.post("/predict", files={"file": ("long.flac", content.getvalue())})
    assert answer.status_code == 422 and "limit of 10 minutes" in answer.json()["detail"]


def test_an_oversized_upload_gets_413_whether_or_not_it_states_its_length(served):
    with half_sent(served, 10**12) as connection:
        assert b" 413 " in connection.recv(20)
    chunks = [b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n', *[bytes(10**6)] * 4]
    answer = served.post("/timeline", content=iter(chunks), headers={"Content-Type": "multipart/form-data; boundary=b"})
    assert answer.status_code == 413 and "3 MB" in answer.json()["detail"]


def test_a_full_queue_gets_503_and_recovers_when_clients_leave(served, examples):
    clip = examples / "clips" / "001.opus"
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(half_sent(served, 10_000))
        wait_for_requests(served, 4)
        answer = post(served, "/predict", clip)
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
        with live(served) as refused:
            assert "busy" in refused.recv()
    wait_for_requests(served, 0)
    assert post(served, "/predict", clip).status_code == 200


def test_uploads_share_a_bounded_memory(served, monkeypatch):
    monkeypatch.setattr(admission, "_FULL_UPLOADS_HELD", 0.1)
    assert served.post("/predict", files={"file": ("a", bytes(400_000))}).status_code == 503
    for _ in range(2):
        assert served.post("/predict", files={"file": ("a", bytes(200_000))}).status_code == 422


def test_a_stalled_upload_loses_its_place(served, monkeypatch):
    monkeypatch.setattr(admission, "STALL_SECONDS", 0.1)
    with half_sent(served, 10_000) as connection:
        assert b" 408 " in connection.recv(20)


def test_uploads_never_reach_the_disk(served, examples, tmp_path, monkeypatch):
    monkeypatch.setenv("EMOTUNE_CACHE", str(tmp_path))
    monkeypatch.setattr("emotune.features.whisper.encoder.WhisperEncoder.prepare", lambda *_: None)
    monkeypatch.setattr(SpooledTemporaryFile, "rollover", lambda _: pytest.fail("spooled to disk"))
    speech = decode(Clip(str(examples / "clips" / "002.opus")))
    files = {"file": ("wide.wav", wav(np.tile(speech[:, None], 700_000 // speech.size + 1)))}
    assert len(files["file"][1]) > 2**20
    assert served.post("/predict", files=files).json()["status"] == "ok"
    assert served.post("/timeline", files=files).json()["segments"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("encoding", "channels"), [("int16", 2), ("float32", 1)])
def test_live_audio_cut_anywhere_gives_the_timeline(served, model, examples, encoding, channels):
    samples, rate = soundfile.read(examples / "call.opus", dtype=encoding)
    samples = samples[: 7 * rate, :channels]
    expected = [each.row() for each in model.timeline(samples, rate=rate, name="live", split_channels=False)]
    with live(served, f"rate={rate}&encoding={encoding}&channels={channels}") as connection:
        for part in np.split(np.frombuffer(samples.tobytes(), np.uint8), [1, 5, 5, *range(7, samples.nbytes, 30_001)]):
            connection.send(part.tobytes())
        first = json.loads(connection.recv(30))
        connection.send("end")
        assert [first, *map(json.loads, connection)] == expected
    assert connection.close_code == 1000


@pytest.mark.parametrize(
    ("query", "message", "cause"),
    [
        ("rate=5", None, "sample rate is 5"),
        ("encoding=mp3", None, "encoding: "),
        ("classes=anger,zeal", None, "does not know zeal"),
        ("", "hello", "text message"),
        ("encoding=float32", np.full(100, np.nan, "<f4").tobytes(), "live: "),
    ],
)
def test_a_bad_live_stream_is_told_why(served, query, message, cause):
    with live(served, query) as connection:
        if message:
            connection.send(message)
        assert cause in json.loads(connection.recv(10))["detail"]
    wait_for_requests(served, 0)


def test_the_description_matches_the_answers(served, model, examples):
    description = served.get("/openapi.json").json()
    assert list(description["paths"]) == ["/health", "/predict", "/timeline", "/audio", "/export"]
    predict = description["paths"]["/predict"]["post"]
    assert {"413", "422", "503"} < predict["responses"].keys()
    assert predict["requestBody"]["content"]["multipart/form-data"]["schema"]["required"] == ["file"]
    row = post(served, "/predict", examples / "clips" / "001.opus").json()
    assert list(row) == [*description["components"]["schemas"]["Row"]["required"], *(f"p_{c}" for c in model.classes)]
    assert served.get("/health").json()["classes"] == list(model.classes)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_takes_a_token_from_the_environment_and_stops_quietly(tmp_path):
    token = "a-token-for-these-tests"
    with command("serve", "--jobs", 1, cwd=tmp_path, EMOTUNE_TOKEN=token) as (process, client, said):
        assert client.get("/health").status_code == 401
        assert client.get("/health", params={"token": token}).json()["status"] == "ok"
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait(), token in said) == ("", 0, False)


def test_work_stops_quietly_when_its_client_leaves(served, examples, caplog, monkeypatch):
    given = endless_timeline(monkeypatch)
    with pytest.raises(httpx.ReadTimeout):
        served.post("/timeline", files={"file": ("a", wav(np.zeros(16000)))}, timeout=0.3)
    with live(served) as connection:
        connection.send(
            np.pad(decode(Clip(str(examples / "clips" / "001.opus"))) * 9999, 16000).astype("<i2").tobytes()
        )
    wait_for_requests(served, 0)
    assert len(given) < 500 and not caplog.records
