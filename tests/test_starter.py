"""What the shipped weights do with real audio, and training in the same way."""

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

import emotune
from emotune.audio.decode import decode
from emotune.records.errors import CorpusError, OptionError
from tests.audio.test_speech import NOT_SPEECH, noise
from tests.conftest import ROOT
from tests.test_adaptation import table


def sample(shared, name, count):
    clips = emotune.corpus(shared / "corpora" / "manifests" / f"{name}.csv").clips
    return clips[:: len(clips) // count][:count]


def statuses(sounds, model=None):
    return [each.status for each in (model or emotune.load()).predict(sounds, rate=16_000)]


@pytest.fixture(scope="module")
def sentences(examples):
    return [decode(clip) for clip in emotune.corpus(examples / "labels.csv").clips[::6]]


def test_every_source_of_the_starter_is_credited_as_in_the_notice():
    notice = " ".join((ROOT / "NOTICE").read_text("utf-8").split())
    assert all(record.credit and record.credit in notice for record in emotune.load().card.history)


@pytest.mark.parametrize("kind", NOT_SPEECH)
def test_made_up_sounds_get_no_emotion(kind):
    assert set(statuses(NOT_SPEECH[kind](np.arange(12_000) / 16_000)[::2])) == {"no_speech"}


def test_speech_is_kept_by_telephone_in_noise_and_as_a_single_word(sentences):
    band = butter(4, [300, 3400], "band", fs=16_000, output="sos")
    changes = (
        lambda x: sosfilt(band, x),
        lambda x: x + noise(x.size, 0.5) * x.std() / 2,
        lambda x: x[max(np.abs(x).argmax() - 4000, 0) :][:8000],
    )
    assert set(statuses([change(each) for change in changes for each in sentences])) == {"ok"}


def test_one_sentence_in_long_noise_is_speech(sentences):
    assert statuses([np.concatenate([noise(15 * 16_000, 0) * sentences[0].std(), sentences[0]])]) == ["ok"]


def test_a_model_of_other_features_refuses_noise_too(examples, sentences):
    model = emotune.train(examples / "labels.csv", features="prosody204", method="knn")
    assert statuses([noise(16_000, 0), sentences[0]], model) == ["no_speech", "ok"]


def test_real_sounds_get_no_emotion_with_the_cache_cold_or_warm(shared):
    clips = sample(shared, "sounds", 24)
    found = statuses(clips)
    assert found.count("no_speech") >= 23
    assert statuses(clips) == found


def test_ordinary_speech_is_neutral(shared):
    assert (
        np.mean([each.label == "neutral" for each in emotune.load().predict(sample(shared, "librispeech", 30))]) > 0.8
    )


def test_short_words_are_speech_of_low_confidence(shared):
    found = emotune.load().predict(shared / "faults" / "short-words")
    assert [each.status for each in found] == ["ok", "ok"]
    assert found[0].confidence < 0.5
    assert found[1].confidence < 0.7


def test_blowing_is_no_speech_in_predict_and_timeline(shared):
    path = shared / "faults" / "blowing" / "blow.wav"
    assert statuses([path]) == ["no_speech"]
    assert not any(each.label for each in emotune.load().timeline(path))
    assert [each.status for each in emotune.load().timeline(path, turns=[(0, 6)])] == ["no_speech"]


def test_a_background_is_recorded_and_its_labels_are_not_used():
    source, ordinary = table(1, 120), table(2, 60)
    unlabelled = ordinary.with_clips(clip._replace(label=None) for clip in ordinary.clips)
    plain, first, second = (emotune.train(source, background=each) for each in (None, ordinary, unlabelled))
    assert first.predict(source) == second.predict(source) != plain.predict(source)
    assert [(record.clips, record.labelled) for record in first.card.history] == [(120, 120), (60, 0)]


def test_votes_against_the_label_count_only_with_a_background():
    source, ordinary = table(1, 120), table(2, 60)
    voted = source.with_clips(
        clip._replace(votes=(("neutral", 3), (clip.label, 1))) if clip.label != "neutral" and row % 3 else clip
        for row, clip in enumerate(source.clips)
    )
    assert emotune.train(voted).predict(source) == emotune.train(source).predict(source)
    with_votes, without = (emotune.train(each, background=ordinary).predict(source) for each in (voted, source))
    assert with_votes != without


def test_a_background_that_cannot_serve_is_refused():
    with pytest.raises(CorpusError, match="has 20 clips of speech"):
        emotune.train(table(1, 120), background=table(2, 20))
    with pytest.raises(OptionError, match="svm does not use a background"):
        emotune.train(table(1, 120), background=table(2, 60), method="svm")


def test_the_fast_starter_mostly_agrees_and_does_not_hear_a_noisy_wait(sentences):
    usual, fast = (emotune.load(name) for name in (None, "fast"))
    assert fast.classes == usual.classes
    assert fast.card.terms == usual.card.terms

    def probabilities(model, sounds):
        return np.array([list(each.probabilities.values()) for each in model.predict(sounds, rate=16_000)])

    assert np.abs(probabilities(fast, sentences) - probabilities(usual, sentences)).sum(axis=1).mean() < 0.3
    noisy = [np.pad(each, 48_000) + noise(each.size + 96_000, 0) * each.std() / 10 for each in sentences]
    with_wait, without = (probabilities(fast, some) for some in (noisy, [each[48_000:-48_000] for each in noisy]))
    assert np.abs(with_wait - without).sum(axis=1).mean() < 0.2
    assert statuses([noise(16_000, 0)], fast) == ["no_speech"]


def test_a_file_called_fast_is_not_taken_for_the_fast_starter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    emotune.train(table(1, 120)).save("fast")
    assert emotune.load("fast").card.features.name == "table"
