"""The pages in headless Chromium. Any script error or breach of the content policy fails a test."""

import base64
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


@pytest.fixture(scope="module")
def browser(examples, tmp_path_factory):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    samples, rate = soundfile.read(examples / "clips" / "001.opus")
    soundfile.write(microphone := tmp_path_factory.mktemp("microphone") / "a.wav", np.pad(samples, (0, 2 * rate)), rate)
    with playwright.sync_playwright() as driver:
        flags = [*FLAGS, f"--use-file-for-fake-audio-capture={microphone}"]
        yield driver.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser):
    context, faults = browser.new_context(), []

    def open_page(client, query=""):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: said.text.startswith("Failed to load resource") or faults.append(said.text))
        page.on("request", lambda sent: str(client.base_url) in sent.url or faults.append(sent.url))
        page.goto(f"{client.base_url}{query}")
        page.wait_for_selector("body[aria-busy=false], #model:not(:empty)")
        return page

    yield open_page
    context.close()
    assert not faults


def press(page, key):
    page.keyboard.press(key)
    page.wait_for_selector("body[aria-busy=false]")


def labels(manifest):
    return {Path(clip.path).name: clip.label for clip in read_corpus(manifest).clips}


def fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.evaluate("() => new Promise(requestAnimationFrame)")
    return page.evaluate("() => document.documentElement.scrollWidth") <= 320


def test_labelling_by_keyboard_alone(visit, labeller, calls, tmp_path):
    page = visit(labeller(calls, token="a-token-for-these-tests"), "?token=a-token-for-these-tests")
    first = page.inner_text("#name")
    assert "token" not in page.url and "guessed" not in page.inner_text("body")
    assert page.get_attribute("#whole", "d").count("M") > 50
    press(page, "2")
    assert labels(calls)[first] == "happiness"
    expect(page.locator("#verdict")).to_contain_text(f"Saved {first} as happiness. The model had guessed")
    expect(page.locator("#heard")).not_to_have_attribute("d", "")
    expect(page.locator("#curve")).to_contain_text("33 labels")
    expect(page.locator("#estimate")).to_contain_text("not drawn at random")
    second = page.inner_text("#name")
    press(page, "s")
    assert page.inner_text("#name") not in (first, second)
    page.reload()
    page.wait_for_selector("body[aria-busy=false]")
    for name in (second, first):
        press(page, "u")
        assert (page.inner_text("#name"), labels(calls)[name]) == (name, None)
    press(page, "a")
    page.keyboard.type("sulk 1")
    press(page, "Enter")
    press(page, "5")
    assert labels(calls)[first] == "sulk 1"
    page.focus("#save")
    press(page, "Enter")
    expect(page.locator("#verdict")).to_contain_text("out.emotune, with 33 labels")
    assert "sulk 1" in emotune.load(tmp_path / "out.emotune").classes


def test_a_second_tab_is_told_and_moves_on_and_a_failure_is_never_shown_as_saved(visit, labeller, calls):
    client = labeller(calls, "anger,happiness,neutral,sadness")
    first, second = visit(client), visit(client)
    name = second.inner_text("#name")
    press(first, "1")
    press(second, "4")
    expect(second.locator("#problem")).to_contain_text("labelled anger in another tab")
    assert labels(calls)[name] == "anger" and (name := second.inner_text("#name")) == first.inner_text("#name")
    second.route("**/label", lambda route: route.abort())
    press(second, "4")
    expect(second.locator("#problem")).to_contain_text("does not answer")
    assert second.inner_text("#name") == name and "Saved" not in second.inner_text("#verdict")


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
    page.get_by_role("button", name=MARKUP).click()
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
