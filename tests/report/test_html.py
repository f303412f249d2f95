import base64
from html.parser import HTMLParser

from emotune.records.document import Document, Heading, Heatmap, Lanes, Paragraph, Plot, Series, Sound, Span, Table
from emotune.report.html import write_report

MARKUP = "</title></style></svg><script>x</script><img src=\"x\" onerror='y'> &amp; 愤怒"


class Page(HTMLParser):
    def __init__(self, document, folder):
        super().__init__()
        self.tags, self.texts = [], []
        write_report(document, folder / "report.html")
        self.feed((folder / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def everything(text):
    blocks = [
        *(Heading(text), Paragraph(text), Table(text, [text], [[text]])),
        Plot(text, "bars", text, text, [Series(text, [0], [1])] * 2, [text]),
        Heatmap(text, text, text, [text], [text], [[1]]),
        Lanes(text, [Span(text, 0, 1, text, 1)]),
    ]
    return Document(text, blocks * 3)


def test_users_text_stays_text(tmp_path):
    plain, marked = Page(everything("plain"), tmp_path), Page(everything(MARKUP), tmp_path)
    assert {tag for tag, _ in marked.tags} == {tag for tag, _ in plain.tags}
    assert marked.texts.count(MARKUP) >= 2 + 3 * 9
    assert set(marked.values("aria-label")) == {MARKUP, "Contents"}


def test_the_page_loads_nothing_and_its_links_lead_to_its_headings(tmp_path):
    page = Page(everything("a\x00\udcff"), tmp_path)
    assert page.values("href") == [f"#{anchor}" for anchor in page.values("id")] == [f"#section-{n}" for n in "123"]
    assert not page.values("src")
    assert not any(word in "".join(page.texts) for word in ("url(", "@import", "http"))
    assert any(content.startswith("default-src 'none'") for content in page.values("content"))


def test_a_sound_is_embedded_whole(tmp_path):
    wav = bytes(range(256))
    (source,) = Page(Document("", [Table("", ["clip", ""], [["a", Sound(wav)]])]), tmp_path).values("src")
    assert base64.b64decode(source.removeprefix("data:audio/wav;base64,")) == wav
