"""The pages in headless Chromium, or with EMOTUNE_BROWSER=firefox in Firefox.

Any script error or breach of the content policy fails a test.
"""

import base64
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import emotune
from emotune.formats.corpus import read_corpus

playwright = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
expect = playwright.expect
expect.set_options(timeout=30_000)
MARKUP = "<img src=x onerror=alert(1)>"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
FLAGS += ["--no-first-run", "--disable-sync", "--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
FIREFOX = os.environ.get("EMOTUNE_BROWSER") == "firefox"
FIREFOX_SETTINGS = {"media.navigator.streams.fake": True, "media.navigator.permission.disabled": True}
# A stock Firefox is driven over WebDriver BiDi, where it cannot emulate these.
NOT_EMULATED = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")
FOUR = "anger,happiness,neutral,sadness"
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
    context, faults = browser.new_context(**NOT_EMULATED), []

    def open_page(client, query=""):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: said.text.startswith("Failed to load resource") or faults.append(said.text))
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
      fetch = (...sent) => whole(...sent).then(() => Promise.reject(new TypeError())).finally(() => (fetch = whole));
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


def test_a_dropped_file_shows_its_timeline(visit, served, model, examples):
    page = visit(served)
    drop = """([name, content]) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([Uint8Array.from(atob(content), (letter) => letter.charCodeAt())], name));
      document.getElementById("drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, [MARKUP, base64.b64encode((examples / "call.opus").read_bytes()).decode()])
    expect(page.locator("#rows td:nth-child(4)")).to_have_text(
        [s.label for s in model.timeline(examples / "call.opus")]
    )
    assert (page.locator(".lane").count(), page.locator(".segment").count(), page.inner_text("#name")) == (2, 8, MARKUP)
    assert fits_a_phone(page)
    page.set_input_files("#file", {"name": MARKUP, "mimeType": "audio/wav", "buffer": b"no audio"})
    expect(page.locator("#problem")).to_contain_text(f"{MARKUP}: not audio")
    assert not page.locator("img").count()


def test_the_microphone_gives_segments_while_it_runs(visit, served, model):
    page = visit(served)
    page.click("#record")
    assert page.locator("#rows td:nth-child(3)").first.inner_text() in model.classes
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#status")).to_contain_text("segment")
    expect(page.locator("#problem")).to_be_hidden()
