import io
import wave
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score

import emotune
from emotune.adaptation import AdaptationSummary
from emotune.evaluation.results import CrossCorpus, CurvePoint, Evaluation
from emotune.formats.corpus import read_corpus
from emotune.records.clips import Clip, Waveform
from emotune.records.document import Heading, Sound
from emotune.report.adaptation import adaptation_document
from emotune.report.evaluation import evaluation_document
from emotune.report.html import write_report
from emotune.report.scores import sound_of
from emotune.report.text import as_text
from emotune.report.wording import short_names, system_name
from emotune.scoring.metrics import Score

CLASSES = ("anger", "neutral", "sadness")
TRUTH, SPEAKERS = np.arange(90) % 7 % 3, np.arange(90) // 15
CLIPS = tuple(
    Clip(f"/home/private/calls/s{who}/{row % 15}.wav", CLASSES[label], f"s{who}", waveform=Waveform(np.ones(80), 16000))
    for row, (label, who) in enumerate(zip(TRUTH, SPEAKERS, strict=True))
)
PICTURE = {
    "source": np.eye(3)[[0, 1, 2, 0, 1]],
    "before": np.tile([0.8, 0.1, 0.1], (4, 1)),
    "after": np.eye(3)[[0, 1, 2, 0]],
}


def score(system, setting, skill):
    odds = np.exp(np.random.default_rng(1).normal(size=(90, 3)) + skill * np.eye(3)[TRUTH])
    return Score(system, setting, CLASSES, TRUTH, (odds / odds.sum(axis=1, keepdims=True))[None], SPEAKERS)


def block(document, title):
    (found,) = (each for each in document.blocks if getattr(each, "title", "").startswith(title))
    return found


def headings(document):
    return [each.text for each in document.blocks if isinstance(each, Heading)]


@pytest.fixture(scope="module")
def result():
    ridge = "ridge on whisper:/home/private/encoder"
    scores = (score(ridge, "alone", 1), score(ridge, "0 labels", 2), score("svm on table", "alone", 0))
    curve = tuple(CurvePoint(n, how, score("", "", n / 9)) for n in (0, 5, 40) for how in ("random", "suggested"))
    matrix = CrossCorpus(("a", "b"), *np.array([[[np.nan, 40], [50, np.nan]], [[np.nan, 60], [70, np.nan]]]))
    return Evaluation("calls", "The protocol.", True, ("A note.",), "speakers", scores, CLIPS, curve, PICTURE, matrix)


def test_a_report_holds_what_applies(result):
    always = ["Classes", "Speakers", "Confidence", "Errors"]
    extra = ["Label curve", "Before and after", "Across corpora"]
    assert headings(evaluation_document(result, full=True)) == ["Scores", "Protocol", *extra, *always]
    plain = replace(result, curve=(), picture={}, cross_corpus=None, scores=result.scores[:1])
    assert headings(evaluation_document(plain, full=True)) == ["Scores", "Protocol", *always]
    text = as_text(evaluation_document(result))
    assert all(part in text for part in ("The protocol.", "A note.", "Compared with ridge", "number of labels"))
    assert "Errors" not in text


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scores_by_speaker_match_scikit_learn_and_the_lowest_come_first(result):
    rows = block(evaluation_document(result, full=True), "UAR in %, lowest first").rows
    for name, clips, _, *uars in rows:
        own = int(name[1]) == SPEAKERS
        expected = [100 * balanced_accuracy_score(TRUTH[own], each.predicted[0, own]) for each in result.scores[:2]]
        assert (clips, [*map(float, uars)]) == ("15", pytest.approx(expected, abs=0.051))
    assert [float(row[-1]) for row in rows] == sorted(float(row[-1]) for row in rows)


def test_verdicts_follow_the_paired_intervals(result):
    same = replace(result.scores[0], system="knn")
    document = evaluation_document(replace(result, scores=(*result.scores, same)), full=True)
    assert [row[-1] for row in block(document, "Compared with").rows] == ["worse", "no clear difference"]
    assert [(row[0], row[-1]) for row in block(document, "What adapting adds").rows] == [("0 labels", "better")]


def test_reliability_bands_are_wilson_intervals(result):
    first = result.scores[0]
    series = block(evaluation_document(result, full=True), "Reliability").series[0]
    members = (first.probabilities[0].max(axis=1) * 10).astype(int) == int(series.x[2] / 10)
    expected = binomtest(int(first.hits[members].sum()), int(members.sum())).proportion_ci(method="wilson")
    assert (series.low[2], series.high[2]) == pytest.approx((100 * expected.low, 100 * expected.high), abs=0.01)


def test_the_surest_error_comes_first_and_audio_only_on_request(result):
    last = result.scores[1]
    row = (last.probabilities[0].max(axis=1) * (last.hits == 0)).argmax()
    silent, loud = (block(evaluation_document(result, full=True, audio=on), "The most").rows for on in (False, True))
    name, speaker, label, predicted, _ = silent[0]
    assert (name, speaker, label) == (f"s{row // 15}/{row % 15}.wav", CLIPS[row].speaker, CLIPS[row].label)
    assert predicted == CLASSES[last.predicted[0, row]]
    assert all(isinstance(cells[-1], Sound) for cells in loud)


def test_every_error_is_listed(result):
    document = evaluation_document(replace(result, scores=result.scores[:1]), full=True)
    listed = [row[0] for title in ("The most", "The other errors") for row in block(document, title).rows]
    assert sorted(listed) == sorted(
        f"s{row // 15}/{row % 15}.wav" for row in np.flatnonzero(result.scores[0].hits == 0)
    )


def test_a_report_names_no_folder_of_the_machine(result, tmp_path):
    write_report(evaluation_document(result, full=True), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "ridge on whisper:encoder" in page
    assert not any(word in page for word in ("private", "home", "calls/", "<audio"))


def test_names_are_as_short_as_still_tells_clips_apart():
    clips = [Clip("/u/a/x/1.wav"), Clip("/u/b/x/1.wav"), Clip(r"C:\u\2.wav", start=1.5), Clip(r"C:\u\2.wav", channel=2)]
    assert short_names(clips, clips) == ["a/x/1.wav", "b/x/1.wav", "2.wav [1.50 s to end]", "2.wav channel 2"]
    systems = ["svm on hf:org/model", "svm on hf:/home/me/model", r"svm on whisper:C:\me\model\\", "svm on hf:../model"]
    assert [*map(system_name, systems)] == [systems[0], "svm on hf:model", "svm on whisper:model", "svm on hf:model"]


def test_embedded_audio_is_the_clips_own_span_and_no_more():
    ramp = Waveform(np.sin(np.linspace(0, 300, 30 * 16000) ** 2 / 20).astype(np.float32), 16000)
    for end, seconds in ((5.0, 2), (None, 15)):
        with wave.open(io.BytesIO(sound_of(Clip("ramp", start=3.0, end=end, waveform=ramp)).wav)) as file:
            samples = np.frombuffer(file.readframes(10**6), np.int16) / 32767
        np.testing.assert_allclose(samples, ramp.samples[48000 : 48000 + seconds * 16000], atol=1e-4)
    assert sound_of(Clip("gone.wav")) == ""


def test_an_adaptation_with_labels_without_labels_and_without_counts(result):
    counts = [dict(zip(CLASSES, sizes, strict=True)) for sizes in ((80, 10, 0), (30, 40, 20))]
    summary = AdaptationSummary("calls", CLASSES, ("Heard.",), *counts, result.scores[:2], CLIPS, PICTURE)
    document = adaptation_document(summary, full=True)
    assert block(document, "Clips by predicted class").rows[0] == ["anger", "80", "30"]
    before, after = (block(document, f"Source and target {stage}") for stage in ("before", "after"))
    assert before.y_range == after.y_range
    for plot, nearest in ((before, ["anger"] * 4), (after, ["anger", "neutral", "sadness", "anger"])):
        (_, clips, *centres), distance = plot.series, lambda x, y, at: np.hypot(x - at.x[0], y - at.y[0])
        assert [
            min(centres, key=partial(distance, *point)).name for point in zip(clips.x, clips.y, strict=True)
        ] == nearest
    assert f"changed by {result.scores[1].uar - result.scores[0].uar:+.1f}" in as_text(adaptation_document(summary))
    unlabelled = adaptation_document(replace(summary, estimates=(), clips=(), before={}), full=True)
    assert headings(unlabelled) == ["Estimate", "Predictions", "Before and after"]
    assert "too few held-out labels" in as_text(unlabelled)
    assert len(adaptation_document(AdaptationSummary("calls", CLASSES, ("Fitted.",)), full=True).blocks) == 1


def test_reports_name_the_model_count_what_was_left_out_and_explain_uar(examples):
    starter, clips = emotune.load(), [*read_corpus(examples / "labels.csv").clips, Clip("missing.wav", "anger")]
    adapted = starter.adapt(clips, classes="anger,sadness")
    # Of 49 clips, 16 have another label, 16 have none, and one cannot be read.
    for document, model, count in (
        (adaptation_document(adapted.summary, full=True), "The base model is the starter (ridge on", 17),
        (evaluation_document(adapted.evaluate(clips, classes="anger,sadness"), full=True), "), adapted to ", 33),
    ):
        text = " ".join(as_text(document).split())
        assert all(part in text for part in (model, f"{count} clips were left out", "unweighted average recall"))
