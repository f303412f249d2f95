"""The pages in headless Chromium, or with EMOTUNE_BROWSER=firefox in Firefox.

Any script error or breach of the content policy fails a test. Firefox needs a sound output, and a Playwright that
speaks its version of WebDriver BiDi: 1.62 for Firefox 153.
"""

import base64
import csv
import io
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import emotune
from emotune.audio.decode import decode
from emotune.formats.corpus import read_corpus
from emotune.model import Alert
from emotune.records.runtime import Runtime
from emotune.report.evaluation import evaluation_document
from emotune.report.html import write_report
from emotune.web.serve_app import serve_app
from tests.web.servers import endless_timeline, running, wait_for_requests

playwright = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
expect = playwright.expect
expect.set_options(timeout=30_000)
MARKUP = "<img src=x onerror=alert(1)>"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
FLAGS += ["--no-first-run", "--disable-sync", "--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
FIREFOX = os.environ.get("EMOTUNE_BROWSER") == "firefox"
FIREFOX_SETTINGS = {"media.navigator.streams.fake": True, "media.navigator.permission.disabled": True}
FOUR = "anger,happiness,neutral,sadness"
PLAYER = "document.getElementById('player')"
# What a browser says when a server refuses, which the page then handles.
HANDLED = ("Failed to load resource", "WebSocket connection")
PHONE = {"width": 390, "height": 664}


@pytest.fixture(scope="module")
def browser(examples, tmp_path_factory):
    names = ("firefox-esr", "firefox") if FIREFOX else ("chromium", "chromium-browser")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"needs {names[0]} on the PATH")
    samples, rate = soundfile.read(examples / "clips" / "001.opus")
    soundfile.write(microphone := tmp_path_factory.mktemp("microphone") / "a.wav", np.pad(samples, (0, 2 * rate)), rate)
    with playwright.sync_playwright() as driver:
        if FIREFOX:
            yield driver.firefox.launch(
                channel="moz-firefox", executable_path=program, firefox_user_prefs=FIREFOX_SETTINGS
            )
        else:
            flags = [*FLAGS, f"--use-file-for-fake-audio-capture={microphone}"]
            yield driver.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def visit(browser):
    context, faults = browser.new_context(), []

    def open_page(client, query=""):
        page = context.new_page()
        page.on("pageerror", lambda error: "establish a connection" in error.message or faults.append(error))
        page.on("console", lambda said: said.text.startswith(HANDLED) or faults.append(said.text))
        page.on("request", lambda sent: str(client.base_url) in sent.url or faults.append(sent.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{client.base_url}{query}")
        page.wait_for_selector("body[aria-busy=false], #model:not(:empty)")
        return page

    yield open_page
    context.close()
    assert not faults


def press(page, key):
    page.keyboard.press(key)
    page.wait_for_selector("body[aria-busy=false]")


def click(page, selector):
    page.click(selector)
    page.wait_for_selector("body[aria-busy=false]")


def keys(page):
    return {
        button.get_attribute("aria-keyshortcuts"): button.locator("bdi").inner_text()
        for button in page.locator("#classes button").all()
    }


def labels(manifest):
    return {Path(clip.path).name: clip.label for clip in read_corpus(manifest).clips}


def fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.evaluate("() => new Promise(requestAnimationFrame)")
    return page.evaluate("() => document.documentElement.scrollWidth") <= 320


def test_labelling_by_keyboard_alone(visit, labeller, calls, tmp_path):
    page = visit(labeller(calls, FOUR, token="a-token-for-these-tests"), "?token=a-token-for-these-tests")
    first = page.inner_text("#name")
    assert "token" not in page.url and "guessed" not in page.inner_text("body")
    assert page.get_attribute("#whole", "d").count("M") > 50
    press(page, "2")
    assert labels(calls)[first] == "happiness"
    expect(page.locator("#verdict")).to_contain_text(f"Saved {first} as happiness. The model had guessed")
    expect(page.locator("#curve")).to_contain_text("33 labels")
    expect(page.locator("#estimate")).to_contain_text("It gets about")
    second = page.inner_text("#name")
    press(page, "s")
    assert page.inner_text("#name") not in (first, second)
    page.reload()
    page.wait_for_selector("body[aria-busy=false]")
    for name in (second, first):
        press(page, "u")
        assert (page.inner_text("#name"), labels(calls)[name]) == (name, None)
    press(page, "Control+Shift+Z")
    assert labels(calls)[first] == "happiness"
    press(page, "Control+z")
    press(page, "a")
    for name in ("n/a", "sulk 1"):
        page.fill("#class-name", name)
        press(page, "Enter")
        assert ("a word for no label" in page.inner_text("#bar")) == (name == "n/a")
    press(page, "5")
    assert labels(calls)[first] == "sulk 1" and page.is_disabled("#redo")
    page.focus("#save")
    press(page, "Enter")
    expect(page.locator("#verdict")).to_contain_text("out.emotune, with 33 labels")
    assert "sulk 1" in emotune.load(tmp_path / "out.emotune").classes


def test_old_labels_predictions_and_classes_are_corrected(visit, labeller, calls, model):
    page, expected = visit(labeller(calls, FOUR)), labels(calls)
    page.select_option("#only", "anger")
    expect(page.locator("#list b")).to_have_text(["anger"] * 8)
    click(page, "#list button >> nth=5")
    name = page.inner_text("#name")
    assert expected[name] == "anger" and "Labelled anger" in page.inner_text("#about")
    press(page, "4")
    assert labels(calls) == expected | {name: "sadness"}
    press(page, "u")
    assert labels(calls) == expected

    unlabelled = [
        each for each in model.adapt(calls, classes=FOUR).predict(calls) if not expected[Path(each.path).name]
    ]
    doubtful = sorted(unlabelled, key=lambda each: each.confidence)[:2]
    page.select_option("#only", "")
    page.select_option("#show", "doubtful")
    expect(page.locator("#listed")).to_contain_text("16 of 16 clips")
    click(page, "#list button >> nth=0")
    press(page, "c")
    press(page, "3")
    expected |= {Path(doubtful[0].path).name: doubtful[0].label, Path(doubtful[1].path).name: "neutral"}
    assert labels(calls) == expected

    for old, new in (("happiness", "glee"), ("anger", "Sad")):
        page.click(f"[aria-label='Rename or merge {old}']")
        page.fill("#class-name", new)
        press(page, "Enter")
    assert labels(calls) == {
        name: {"happiness": "glee", "anger": "sadness"}.get(old, old) for name, old in expected.items()
    }
    click(page, "[aria-label='Offer neutral']")
    expect(page.locator("#switched-off")).to_contain_text("leaves out")
    assert keys(page) == keys(visit(labeller(calls, FOUR))) == {"2": "glee", "4": "sadness"}


def test_on_a_phone_nothing_moves_and_a_double_tap_labels_one_clip(visit, labeller, examples, tmp_path):
    for number, name in enumerate(["a/x.opus", "b/x.opus", f"b/{'long' * 20}.opus", "c/x.opus"], 1):
        (path := tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(examples / "clips" / f"00{number}.opus", path)
    soundfile.write(tmp_path / "tree" / "quiet.wav", np.zeros(16000), 16000)
    (tmp_path / "tree" / "labels.csv").write_text("path,label\nquiet.wav,\n")
    page = visit(labeller(tmp_path / "tree"))
    page.set_viewport_size(PHONE)
    assert "quiet.wav holds no speech" in page.text_content("#unusable")
    double_tap = """(gap) => new Promise((done) => {
      const button = document.getElementById("class-0");
      setTimeout(() => done(button.click()), gap);
      button.click();
    })"""
    places, names = [], set()
    for count, gap in enumerate((80, 250, 160), 1):
        names.add(page.inner_text("#name"))
        places.append([page.locator(each).bounding_box() for each in ("#classes", "#skip", "#undo")])
        page.evaluate(double_tap, gap)
        page.wait_for_selector("body[aria-busy=false]")
        assert sum(bool(clip.label) for clip in read_corpus(tmp_path / "tree").clips) == count
    assert len(names) == 3 and places[0] == places[1] == places[2]
    for each in ("#classes button >> nth=-1", "#verdict", "#skip", "#undo"):
        expect(page.locator(each)).to_be_in_viewport(ratio=1)
    assert places[0][0]["y"] + places[0][0]["height"] <= page.locator("#bar").bounding_box()["y"]


def test_a_second_tab_is_told_and_a_lost_answer_is_settled_by_a_retry(visit, labeller, calls):
    client = labeller(calls, FOUR)
    first, second = visit(client), visit(client)
    name = second.inner_text("#name")
    press(first, "1")
    press(second, "4")
    expect(second.locator("#problem")).to_contain_text("labelled anger in another tab")
    assert labels(calls)[name] == "anger" and (name := second.inner_text("#name")) == first.inner_text("#name")
    second.evaluate("""() => {
      const whole = fetch;
      fetch = async (path, options) => {
        const answer = await whole(path, options);
        if (!path.endsWith("/label")) return answer;
        fetch = whole;
        throw new TypeError("The answer was lost.");
      };
    }""")
    press(second, "4")
    assert labels(calls)[name] == "sadness" and "may or may not" in second.inner_text("#verdict")
    assert second.is_disabled("#class-0")
    click(second, "#retry")
    assert f"Saved {name} as sadness" in second.inner_text("#verdict") and second.is_hidden("#trouble")
    press(second, "u")
    assert labels(calls)[name] is None


def test_names_stay_text_and_any_format_plays(visit, labeller, examples, tmp_path):
    name = f"a&amp;b '{'long' * 30}.au"
    soundfile.write(tmp_path / name, *soundfile.read(examples / "clips" / "001.opus"))
    (tmp_path / "one.csv").write_text(f"path,label,speaker\n{name},,{MARKUP}\n")
    page = visit(labeller(tmp_path / "one.csv", [MARKUP, "neutral"]))
    assert page.inner_text("#name") == name and MARKUP in page.inner_text("#about")
    assert fits_a_phone(page)
    page.click("#wave")
    expect(page.locator("#time")).not_to_contain_text("0:00.0 /")
    assert page.evaluate("() => document.getElementById('player').duration") > 1
    page.click("#class-0")
    expect(page.locator("#done")).to_be_visible()
    assert labels(tmp_path / "one.csv") == {name: MARKUP} and not page.locator("img").count()


def test_a_segment_is_shown_and_heard_in_its_recording(visit, labeller, examples, tmp_path):
    shutil.copy(examples / "call.opus", tmp_path)
    page = visit(labeller(tmp_path))
    assert page.locator("#recording rect").count() == len(read_corpus(tmp_path).clips) == 8
    assert "Speaker channel" in page.inner_text("#about")
    page.wait_for_function(f"() => {PLAYER}.duration < 5")
    page.keyboard.press("h")
    page.wait_for_function(f"() => {PLAYER}.duration > 8 && {PLAYER}.currentTime > 0")


def drop(page, files):
    script = """(files) => {
      const dataTransfer = new DataTransfer();
      for (const [name, content] of Object.entries(files)) {
        dataTransfer.items.add(new File([Uint8Array.from(atob(content), (letter) => letter.charCodeAt())], name));
      }
      document.getElementById("drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, {name: base64.b64encode(content).decode() for name, content in files.items()})


def downloaded(page, selector):
    if FIREFOX:  # It saves the file, but does not tell its driver.
        with page.expect_response("**/export") as answer:
            page.click(selector)
        return answer.value.text()
    with page.expect_download() as download:
        page.click(selector)
    return Path(download.value.path()).read_text("utf-8")


def plays_from(page, start, act):
    page.locator("#player").evaluate("""(player) => {
      player.pause();
      window.sought = null;
      player.addEventListener("seeking", () => (sought = player.currentTime), { once: true });
    }""")
    act()
    page.wait_for_function(f"() => sought !== null && {PLAYER}.currentTime > sought")
    return page.evaluate("() => sought") == pytest.approx(start, abs=0.03)


def test_a_dropped_call_is_played_zoomed_and_downloaded(visit, served, model, examples):
    page, expected = visit(served), list(model.timeline(examples / "call.opus"))
    drop(page, {MARKUP: (examples / "call.opus").read_bytes()})
    expect(page.locator("#status")).to_contain_text("8 segments")
    expect(page.locator("#rows td:nth-child(4)")).to_have_text([each.label for each in expected])
    assert (page.locator(".lane").count(), page.locator(".segment").count(), page.inner_text("#name")) == (2, 8, MARKUP)
    assert plays_from(page, expected[5].start, lambda: page.press("#rows button >> nth=5", "Enter"))
    page.wait_for_function(f"() => {PLAYER}.paused && {PLAYER}.currentTime < {expected[5].end + 3}")
    last = [each for each in expected if each.channel == 2][-1]
    assert plays_from(page, last.start, lambda: page.click(".segment >> nth=-1"))
    saddest = max(expected, key=lambda each: each.probabilities["sadness"])
    assert plays_from(page, saddest.start, lambda: page.click("#legend >> text=sadness"))
    assert fits_a_phone(page)
    width = page.locator(".segment").first.bounding_box()["width"]
    page.click("#zoom-in")
    assert page.locator(".segment").first.bounding_box()["width"] == pytest.approx(2 * width, abs=1)
    rows = csv.DictReader(downloaded(page, "#downloads >> text=CSV").splitlines())
    assert [(float(row["start"]), row["label"]) for row in rows] == [(each.start, each.label) for each in expected]
    assert 'name = "channel 2"' in downloaded(page, "#downloads >> text=TextGrid")
    page.select_option("#speaker", "channel 1")
    assert page.locator("#rows tr").count() == 4
    page.select_option("#channels", "channel=2")
    expect(page.locator("#status")).to_contain_text("4 segments")
    page.set_input_files("#file", {"name": MARKUP, "mimeType": "audio/wav", "buffer": b"no audio"})
    expect(page.locator("#problem")).to_contain_text(f"{MARKUP}: not audio")
    assert not page.locator("img").count() and page.locator("#rows tr").count() == 4


def test_a_mono_call_gets_a_lane_for_each_voice(visit, served, examples):
    page, mono = visit(served), io.BytesIO()
    soundfile.write(mono, decode(emotune.Clip(str(examples / "call.opus"))), 16000, format="WAV")
    drop(page, {"mono.wav": mono.getvalue()})
    expect(page.locator("#status")).to_contain_text("segments")
    expect(page.locator(".lane")).to_have_count(1)
    page.select_option("#channels", "speakers=2")
    expect(page.locator("#speaker option")).to_have_text(["All speakers", "speaker 1", "speaker 2"])
    expect(page.locator(".lane")).to_have_count(2)


def test_the_segments_and_recordings_that_raise_an_alert_are_marked_and_no_others(visit, model, examples):
    anger = sorted(each.probabilities["anger"] for each in model.timeline(examples / "call.opus"))
    alert = Alert("anger", (anger[-1] + anger[-2]) / 2, 0.1, 0.1, (0, 0.2))
    alerting = replace(model, card=replace(model.card, alert=alert))
    segments = list(alerting.timeline(examples / "call.opus"))
    assert sum(each.alert for each in segments) == 1
    with running(lambda access: serve_app(alerting, access, Runtime(jobs=1), queue=4, max_upload=10**6)) as client:
        page = visit(client)
        assert "an alert for anger" in page.inner_text("#model")
        drop(page, {"call.opus": (examples / "call.opus").read_bytes(), "bad.wav": b"no audio"})
        expect(page.locator("#recordings tr")).to_have_count(3)
        expect(page.locator("#rows tr")).to_have_count(len(segments))
        assert ["alert" in row for row in page.locator("#rows tr").all_inner_texts()] == [s.alert for s in segments]
        # A block's mark is a bar along its top, and the lanes go by channel.
        bars = page.eval_on_selector_all(".segment", "(all) => all.map((each) => each.clientTop > 0)")
        assert bars == [each.alert for each in sorted(segments, key=lambda each: each.channel)]
        marked = {row.split("\t")[1] for row in page.locator("#recordings tr:has(b)").all_inner_texts()}
        assert marked == {f"channel {each.channel}" for each in segments if each.alert}
        assert page.locator("#rows b").first.evaluate("(mark) => getComputedStyle(mark).color") == "rgb(179, 38, 30)"


def test_a_short_truncated_gsm_clip_gets_one_answer_a_warning_and_a_player(visit, served, model, examples, tmp_path):
    samples = soundfile.read(examples / "clips" / "001.opus")[0][::2]
    soundfile.write(path := tmp_path / "a.wav", np.r_[samples, np.zeros(8000), samples, samples], 8000, "GSM610")
    path.write_bytes(path.read_bytes()[:-2000])
    page, (expected,) = visit(served), model.predict(path)
    page.set_input_files("#file", path)
    expect(page.locator("#status")).to_contain_text(f"{expected.label}, {100 * expected.confidence:.0f}\xa0%")
    assert "cut short" in page.inner_text("#warnings")
    assert plays_from(page, 0, lambda: page.click("#rows tr"))


def test_a_folder_gives_a_summary_and_long_work_can_be_cancelled(visit, served, examples, tmp_path, monkeypatch):
    (folder := tmp_path / "day").mkdir()
    for name in ("001.opus", "002.opus"):
        shutil.copy(examples / "clips" / name, folder)
    (folder / "bad.wav").write_bytes(b"no audio")
    page = visit(served)
    if FIREFOX:  # It cannot be handed a real folder.
        drop(page, {f"day/{path.name}": path.read_bytes() for path in sorted(folder.iterdir())})
    else:
        (folder / "notes.txt").write_text("Not a recording.")
        session, data = (
            page.context.new_cdp_session(page),
            {"items": [], "files": [str(folder)], "dragOperationsMask": 1},
        )
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 200, "data": data})
    expect(page.locator("#recordings tr")).to_have_count(3)
    assert "day/bad.wav: not audio" in page.inner_text("#recordings tr >> nth=-1")
    rows = csv.DictReader(downloaded(page, "#summary >> text=CSV").splitlines())
    assert [(Path(row["path"]).name, row["status"], row["peak_anger"]) for row in rows] == [
        (Path(row["path"]).name, row["status"], str(row["peak_anger"] or "")) for row in emotune.summary(folder).rows
    ]
    given = endless_timeline(monkeypatch)
    page.set_input_files("#file", examples / "call.opus")
    page.wait_for_function("() => document.getElementById('progress').value > 0")
    page.click("#cancel")
    expect(page.locator("#status")).to_contain_text("Cancelled")
    wait_for_requests(served, 0)
    assert len(given) < 900


def test_the_microphone_is_kept_stopped_denied_unplugged_and_never_left_on(visit, served, model):
    page = visit(served)
    page.evaluate("""() => {
      const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
      window.tracks = [];
      navigator.mediaDevices.getUserMedia = async (wanted) => {
        if (window.denied) throw new DOMException("Permission denied", "NotAllowedError");
        const stream = await open(wanted);
        tracks.push(...stream.getTracks());
        return stream;
      };
    }""")

    def toggle_until(selector, text):
        """A press that follows another too closely is ignored."""
        shown = f"document.querySelector('{selector}').textContent.includes('{text}')"
        page.wait_for_function(f"() => {shown} || document.getElementById('record').click()", polling=200)

    page.click("#record")
    pressed = page.evaluate("() => performance.now()")
    if not FIREFOX:  # Its fake microphone gives a tone, not speech.
        assert page.locator("#rows td:nth-child(3)").first.inner_text() in model.classes
    expect(page.locator("#record")).to_have_text("Stop")
    page.wait_for_function("(pressed) => performance.now() > pressed + 600", arg=pressed)
    page.dblclick("#record", delay=100)
    expect(page.locator("#record")).to_have_text("Use the microphone")
    result = page.inner_text("#result")
    assert page.is_hidden("#trouble") and page.evaluate("() => tracks.length") == 1
    if not FIREFOX:
        assert "Emotion over time in Microphone" in downloaded(page, "#downloads >> text=Report")
        page.click("#rows tr >> nth=0")
        page.wait_for_function(f"() => {PLAYER}.played.length")
    page.evaluate("() => (window.denied = true)")
    toggle_until("#problem", "Permission denied")
    assert page.inner_text("#result") == result
    page.evaluate("() => (window.denied = false)")
    toggle_until("#record", "Stop")
    page.evaluate("() => tracks.at(-1).dispatchEvent(new Event('ended'))")
    expect(page.locator("#problem")).to_contain_text("unplugged")
    page.evaluate("() => { WebSocket = class extends WebSocket { constructor() { super('gone'); } }; }")
    toggle_until("#problem", "does not answer")
    assert page.evaluate("() => tracks.map((track) => track.readyState)") == ["ended"] * 3
    expect(page.locator("#record")).to_have_text("Use the microphone")


def test_on_a_phone_a_report_shows_every_column_and_play_button(browser, model, examples, tmp_path):
    result = model.evaluate(examples / "labels.csv")
    write_report(evaluation_document(result, full=True, audio=True), tmp_path / "report.html")
    with browser.new_context(viewport=PHONE) as context:
        page = context.new_page()
        page.set_content((tmp_path / "report.html").read_text("utf-8"))
        edges = page.eval_on_selector_all("td, audio", "(all) => all.map((each) => each.getBoundingClientRect().right)")
        assert page.locator("audio").count() and max(edges) <= PHONE["width"]
