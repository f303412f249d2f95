import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import emotune
from emotune import model_file
from emotune.model_file import STARTER
from emotune.records.errors import EmotuneError, ModelError

STORED, STORED_2 = (Path(__file__).parent / name for name in ("format-1", "format-2"))


def rewritten(tmp_path, change, version="2"):
    """The starter with other metadata and a checksum that fits it."""
    emotune.load().save(path := tmp_path / "changed.emotune")
    with safe_open(path, "np") as file:
        text = change(file.metadata()["emotune"])
    arrays = {name: array.copy() for name, array in load_file(path).items()}
    save_file(arrays, path, {"format_version": version, "emotune": text, "crc32": model_file._checksum(text, arrays)})
    return path


def test_a_model_is_the_same_after_saving_and_loading(adapted, examples, tmp_path):
    adapted.save(tmp_path / "model.emotune")
    loaded = emotune.load(tmp_path / "model.emotune")
    assert loaded.card == adapted.card
    assert loaded.predict(examples) == adapted.predict(examples)
    assert [path.name for path in tmp_path.iterdir()] == ["model.emotune"]


@pytest.mark.parametrize("name", ["ridge", "svm", "knn", "rbf", "dnn", "whisper"])
def test_stored_models_of_format_1_still_open_and_agree(name, examples):
    """These files are never made again: a change that breaks this needs a migration."""
    inputs = examples / "clips" / "001.opus" if name == "whisper" else STORED / "table.csv"
    found = emotune.load(STORED / f"{name}.emotune").predict(inputs)[0].probabilities
    expected = json.loads((STORED / "expected.json").read_text())[name]
    assert found == pytest.approx(expected, abs=0.05 if name == "whisper" else 1e-4)


@pytest.mark.parametrize("name", ["adapted", "final", "ratings", "svm", "voices", "whisper"])
def test_stored_models_of_format_2_still_open_and_agree(name, examples):
    """These are never made again either."""
    inputs = examples / "clips" / "009.opus" if name == "whisper" else STORED_2 / "table.csv"
    found = emotune.load(STORED_2 / f"{name}.emotune").predict(inputs)[0]
    expected = json.loads((STORED_2 / "expected.json").read_text())[name]
    assert (found.ratings or found.probabilities) == pytest.approx(expected, abs=0.05 if name == "whisper" else 1e-4)
    assert found.alert == (True if name in ("adapted", "final") else None)


def test_a_stored_base_keeps_its_voice_axes():
    assert emotune.load(STORED_2 / "voices.emotune").base.voice_axes.shape == (4, 4)


def test_a_stored_adaptation_is_updated_with_its_clips_and_alert():
    table = emotune.corpus(STORED_2 / "table.csv")
    new = table.with_clips(clip._replace(vector=clip.vector + 0.1, speaker="new") for clip in table.clips[:6])
    updated = emotune.load(STORED_2 / "adapted.emotune").adapt(new)
    assert (updated.info()["clips_kept"], updated.card.alert.name) == (36 + 6, "anger")


@pytest.mark.parametrize("name", ["ridge", "whisper"])
def test_stored_models_of_format_1_can_be_adapted(name, examples):
    inputs = examples / "labels.csv" if name == "whisper" else STORED / "table.csv"
    adapted = emotune.load(STORED / f"{name}.emotune").adapt(inputs)
    pairs = zip(adapted.predict(inputs), emotune.corpus(inputs).clips, strict=True)
    assert np.mean([found.label == clip.label for found, clip in pairs if clip.label]) > 0.8


def test_a_stored_model_still_knows_its_clips(examples):
    assert not emotune.evaluate(examples / "labels.csv", model=STORED / "whisper.emotune").held_out


def test_the_starter_is_small_and_holds_nothing_of_single_clips_or_speakers():
    starter = emotune.load()
    assert STARTER.stat().st_size < 2_000_000
    assert [fitting.corpus for fitting in starter.card.history] == ["EmoDB", "CREMA-D", "BanglaSER", "Common Voice"]
    assert starter.card.terms == ("CC BY 4.0", "ODbL 1.0", "CC0 1.0")
    assert (sum(map(len, starter.seen)), starter.base.speakers, starter.adaptation) == (0, (), None)


@given(st.data())
def test_damage_is_refused_or_harmless(tmp_path_factory, data):
    content, path = bytearray((STORED / "ridge.emotune").read_bytes()), tmp_path_factory.getbasetemp() / "damaged"
    place = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[place:]
    else:
        content[place] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    try:
        found = emotune.load(path).predict(STORED / "table.csv")
    except ModelError as error:
        assert "damaged" in str(error)
    else:
        assert found == emotune.load(STORED / "ridge.emotune").predict(STORED / "table.csv")


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("RidgeHead", "Popen"),
        lambda text: text.replace('"base.projection"', '"base.prototypes"'),
        lambda text: text.replace('"anger", ', ""),
        lambda text: text.replace('"anger"', "7"),
        lambda text: text.replace('"CC BY 4.0"', "7"),
        lambda _: "[" * 100_000,
        lambda _: "null",
    ],
)
def test_a_forged_model_is_refused_on_loading(tmp_path, change):
    with pytest.raises(ModelError, match="damaged"):
        emotune.load(rewritten(tmp_path, change))


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "model").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ModelError):
        emotune.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(ModelError, match="Upgrade emotune"):
        emotune.load(rewritten(tmp_path, str, version="3"))


def test_another_version_of_the_features_is_refused(tmp_path, examples):
    model = emotune.load(rewritten(tmp_path, lambda text: text.replace("973afd", "000000")))
    with pytest.raises(ModelError, match="at version 000000"):
        model.predict(examples / "clips" / "001.opus")


def test_an_oversized_model_is_refused_without_reading_it(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(model_file.MAX_MODEL_BYTES + 1)
    with pytest.raises(ModelError, match="a model may have"):
        emotune.load(tmp_path / "huge")


def test_a_full_disk_leaves_the_old_model(tmp_path):
    resource, path = pytest.importorskip("resource"), tmp_path / "model.emotune"
    path.write_bytes(b"old")
    starter, limits = emotune.load(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(EmotuneError, match="free space"):
            starter.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("model.emotune", b"old")]


def test_a_whisper_model_of_format_1_gives_the_answers_that_its_release_gave(examples):
    """Every clip counts, the doubtful ones too, and so does one that is long enough to be split into windows."""
    clips = [*emotune.corpus(examples / "clips").clips, emotune.Clip(str(examples / "call.opus"))]
    found = [list(each.probabilities.values()) for each in emotune.load(STORED / "whisper.emotune").predict(clips)]
    gaps = np.abs(np.log(np.add(found, 1e-3) / (np.loadtxt(STORED / "whisper.txt") + 1e-3)))
    assert gaps.mean() < 0.05 and gaps.max() < 0.6


@pytest.mark.parametrize(("name", "inputs"), [("ridge", STORED / "table.csv"), ("whisper", "clips")])
def test_a_model_of_format_1_can_be_adapted_and_saved_again(name, inputs, examples, tmp_path):
    old, target = emotune.load(STORED / f"{name}.emotune"), examples / inputs
    old.save(tmp_path / "same")
    assert emotune.load(tmp_path / "same").predict(target) == old.predict(target)
    old.adapt(target).save(tmp_path / "new")
    new = emotune.load(tmp_path / "new")
    assert new.classes == old.classes
    assert np.mean([a.label == b.label for a, b in zip(new.predict(target), old.predict(target), strict=True)]) > 0.8


def test_a_field_that_a_later_release_adds_is_no_damage(tmp_path):
    model = emotune.load(rewritten(tmp_path, lambda text: text.replace('"role"', '"weather": "fine", "role"')))
    assert model.card == emotune.load().card
