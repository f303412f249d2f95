"""An exported graph answers as `predict` does, in Python and in Node."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import typer
from hypothesis import example, given
from hypothesis import strategies as st
from onnx import helper
from typer.testing import CliRunner

import emotune
from emotune import onnx_export
from emotune.audio.decode import decode
from emotune.cli.export import export as command
from emotune.features.conditioning import conditioned_windows
from emotune.features.extractor import DEFAULT_FEATURES, FAST_FEATURES, get_extractor
from emotune.features.variants import VARIANTS
from emotune.features.whisper.graph import Nodes
from emotune.features.whisper.window import window
from emotune.model import Alert, FeatureSet
from emotune.onnx_export import export
from emotune.records.errors import ModelError, OptionError
from emotune.records.onnx_runtime import onnxruntime, open_session

ROOT = Path(__file__).parent.parent
RATE = 16000
# A last bit of the spectrogram can tip one of the encoder's int8 roundings, and that one tips others.
ROUNDING = 0.04


@pytest.fixture(scope="module")
def speech(examples):
    return [decode(emotune.Clip(str(path))) for path in sorted((examples / "clips").iterdir())[::7]]


@pytest.fixture(scope="module")
def tiny(examples):
    """An adapted model with a quick encoder."""
    labels = examples / "labels.csv"
    return emotune.train(labels, features="whisper-tiny").adapt(labels)


@pytest.fixture(scope="module")
def tiny_session(tiny, tmp_path_factory):
    return exported(tiny, tmp_path_factory.mktemp("export"))


def exported(model, folder, **options):
    """A session with the runtime's default optimisations, as a user's program has them."""
    export(model, folder / "model.onnx", **options)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "model.onnx", settings)


def answer(session, samples):
    return session.run(["probabilities"], {"samples": np.asarray(samples, np.float32)})[0]


def metadata(session):
    return {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}


def assert_as_predict(session, model, clips, speaker=None, classes=None):
    for samples in clips:
        (expected,) = model.predict(samples, rate=RATE, speakers=speaker, classes=classes)
        found = dict(zip(metadata(session)["classes"], answer(session, samples), strict=True))
        assert found == pytest.approx(expected.probabilities, abs=ROUNDING)


def partial_session(graph, *outputs):
    """Runs the nodes from "samples" to these values."""
    inputs = [helper.make_tensor_value_info("samples", onnx.TensorProto.FLOAT, ["length"])]
    part = helper.make_graph(
        graph.nodes, "part", inputs, map(helper.make_empty_tensor_value_info, outputs), graph.constants
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    session = open_session(helper.make_model(part, opset_imports=opsets, ir_version=8).SerializeToString(), 1)
    return lambda samples: session.run(None, {"samples": samples})


def test_the_starter_answers_as_predict_does(speech, tmp_path):
    starter, session = emotune.load(), exported(None, tmp_path)
    assert [(each.name, each.type, len(each.shape)) for each in session.get_inputs() + session.get_outputs()] == [
        ("samples", "tensor(float)", 1),
        ("probabilities", "tensor(float)", 1),
    ]
    assert_as_predict(session, starter, [*speech[:3], speech[0][:RATE]])
    for samples in [], [0.5], np.zeros(RATE), [3e38, -3e38] * 5000:
        assert answer(session, samples).sum() == pytest.approx(1)
    for broken in np.nan, np.inf:
        assert np.isnan(answer(session, np.append(speech[0], broken))).all()
    assert metadata(session)["terms"] == list(starter.card.terms) != []
    assert set(metadata(session)["credits"]) == {each.credit for each in starter.card.history} - {None} != set()


@pytest.mark.parametrize(("speaker", "classes"), [(None, None), ("s2", None), ("s4", "sadness,anger")])
def test_an_adapted_model_answers_as_predict_does(tiny, speech, tmp_path, speaker, classes):
    # Soft answers, in which a wrong offset or temperature shows.
    soft = replace(tiny, adaptation=replace(tiny.adaptation, head=replace(tiny.adaptation.head, temperatures=(6, 11))))
    assert_as_predict(exported(soft, tmp_path, speaker=speaker, classes=classes), soft, speech, speaker, classes)


@pytest.mark.parametrize("speaker", [None, "s1", "s4"])
@pytest.mark.parametrize("centred", [True, False])
def test_the_head_is_that_of_numpy_near_and_far_from_its_training_clips(tiny, speaker, centred):
    head, usual = replace(tiny.adaptation.head, temperatures=(6, 11)), tiny.adaptation.features[:4].astype(np.float32)
    features = np.vstack([usual, usual + 3 * head.scale], dtype=np.float32)
    assert head.distances(features).min() < head.usual_distance < head.distances(features).max()
    head, graph = head if centred else replace(head, centre=None), Nodes()
    wide = graph.op("Cast", "samples", to=onnx.TensorProto.DOUBLE)
    run = partial_session(graph, onnx_export._probabilities(graph, wide, head, speaker))
    expected = head.probabilities(features, np.full(len(features), speaker or ""))
    np.testing.assert_allclose([run(row)[0] for row in features], expected, atol=1e-6)


bursts = st.lists(
    st.tuples(st.integers(0, 12000), st.integers(1, 5000), st.sampled_from([1e-3, 0.02, 0.1, 1])), max_size=5
)


@pytest.fixture(scope="module", params=["whisper-small", "whisper-large-v3", DEFAULT_FEATURES, FAST_FEATURES])
def front_end(request):
    graph, variant = Nodes(), VARIANTS[request.param]
    sound, gain = onnx_export._conditioned(
        graph, onnx_export._without_noisy_ends(graph) if variant.trimmed else "samples"
    )
    levelled = graph.op("Mul", sound, gain)
    return variant, partial_session(graph, levelled, *onnx_export._window(graph, levelled, variant).values())


@given(bursts, st.integers(0, 2000))
@example([], 0)
@example([(0, 1, 1)], 0)
@example([(0, 900, 1), (8399, 900, 1), (8400, 900, 1), (8401, 900, 1)], 0)
def test_the_encoder_gets_what_numpy_gives_it(front_end, bursts, tail):
    (variant, run), random = front_end, np.random.default_rng(0)
    parts = [np.r_[np.zeros(pause), level * random.choice([-1, 1], length)] for pause, length, level in bursts]
    samples = np.concatenate([*parts, np.zeros(tail)], dtype=np.float32)
    (sound,), (levelled, *fields) = conditioned_windows(samples, not variant.trimmed), run(samples)
    np.testing.assert_allclose(levelled, sound, rtol=1e-6, strict=True)
    for found, expected in zip(fields, window(sound, variant), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6, strict=True)


def test_a_long_clip_has_the_features_of_its_windows(tiny, speech):
    samples = np.concatenate([np.pad(clip, (0, RATE)) for clip in speech * 3])
    assert len(list(conditioned_windows(samples))) == 3
    graph, (encoder, variant) = Nodes("clip_"), onnx_export._built_encoder(tiny)
    (found,) = partial_session(graph, onnx_export._features(graph, encoder.graph, variant))(samples)
    np.testing.assert_allclose(found, get_extractor("whisper-tiny")(samples), atol=0.01)


@pytest.mark.parametrize(
    "samples",
    [[], [0], [0.5], np.zeros(RATE), np.ones(RATE), np.full(500, 1e-44), [3e38, -3e38] * 500],
    ids=["empty", "zero", "click", "silence", "constant", "faint", "huge"],
)
def test_any_finite_input_gets_probabilities(tiny_session, samples):
    assert answer(tiny_session, samples).sum() == pytest.approx(1)


def test_minutes_of_silence_change_nothing(tiny_session, speech):
    expected = answer(tiny_session, speech[0])
    np.testing.assert_allclose(answer(tiny_session, np.pad(speech[0], 150 * RATE)), expected, atol=1e-6)


@pytest.mark.parametrize("broken", [np.nan, np.inf])
@pytest.mark.parametrize("place", [0, -1])
def test_samples_that_are_not_finite_get_no_answer(tiny_session, speech, broken, place):
    assert np.isnan(answer(tiny_session, np.insert(speech[0], place, broken))).all()


def test_the_alert_is_that_of_predict_whatever_the_classes(tiny, speech, tmp_path):
    shares = sorted(tiny.predict(samples, rate=RATE)[0].probabilities["anger"] for samples in speech)
    widest = np.argmax(np.diff(shares))
    alert = Alert("anger", np.mean(shares[widest : widest + 2]), 0.01, 0.02, (0.0, 0.05))
    model = replace(tiny, card=replace(tiny.card, alert=alert))
    session = exported(model, tmp_path, classes="neutral,sadness")
    found = [session.run(["alert"], {"samples": samples})[0].item() for samples in speech]
    assert found == [model.predict(samples, rate=RATE)[0].alert for samples in speech]
    assert set(found) == {True, False}
    assert metadata(session)["alert"] == asdict(alert) | {"interval": [0, 0.05]}


def test_the_file_has_the_credits_and_nothing_private(tiny, tmp_path):
    head, kept = tiny.adaptation.head, tiny.adaptation.features
    speakers = tuple(f"patient-{name}" for name in head.speakers)
    history = [replace(each, corpus="ward-seven", terms="CC BY 4.0", credit="A choir") for each in tiny.card.history]
    adaptation = replace(tiny.adaptation, head=replace(head, speakers=speakers))
    model = replace(tiny, card=replace(tiny.card, history=tuple(history)), adaptation=adaptation)
    found = metadata(exported(model, tmp_path, speaker=speakers[1]))
    assert (found["terms"], found["credits"], found["speaker"]) == (["CC BY 4.0"], ["A choir"], speakers[1])
    onnx.checker.check_model(tmp_path / "model.onnx")
    content = (tmp_path / "model.onnx").read_bytes()

    def holds(row):
        return any(row.astype(dtype).tobytes() in content for dtype in (np.float16, np.float32, np.float64))

    assert [*map(holds, head.offsets)] == [False, True, False, False, False]
    assert not any(map(holds, kept[:3]))
    assert content.count(b"patient-") == 1
    assert b"ward-seven" not in content


def test_what_cannot_be_exported_is_refused_with_the_remedy(tiny, examples, tmp_path):
    path = tmp_path / "model.onnx"
    with pytest.raises(ModelError, match=r"the method svm.*without --method"):
        export(emotune.train(examples / "labels.csv", method="svm", features="whisper-tiny"), path)
    for name in "emobase988", "hf:facebook/wav2vec2-base", "table":
        with pytest.raises(ModelError, match=rf"{name}.*--features whisper-small"):
            export(replace(tiny, card=replace(tiny.card, features=FeatureSet(name, 988))), path)
    with pytest.raises(ModelError, match=r"gives ratings.*emotune predict"):
        export(replace(tiny, card=replace(tiny.card, ratings=True)), path)
    with pytest.raises(ModelError, match="at version other"):
        export(replace(tiny, card=replace(tiny.card, features=replace(tiny.card.features, version="other"))), path)
    with pytest.raises(OptionError, match=r"speaker 'S1'.*such as s1, s2"):
        export(tiny, path, speaker="S1")
    with pytest.raises(OptionError, match="does not know awe"):
        export(tiny, path, classes="anger,awe")
    for name in "model", "model.emotune":
        with pytest.raises(OptionError, match=r"ends in \.onnx"):
            export(tiny, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_command_replaces_only_its_own_file(tiny, tmp_path, monkeypatch):
    def invoke(options=""):
        return CliRunner().invoke(app, f"m.emotune -o m.onnx {options}".split(), catch_exceptions=False).output

    (app := typer.Typer()).command()(command)
    monkeypatch.chdir(tmp_path)
    tiny.save("m.emotune")
    Path("m.onnx").write_text("my work")
    with pytest.raises(OptionError, match="--force"):
        invoke()
    assert Path("m.onnx").read_text() == "my work"
    invoke("--force")
    assert "in order: anger, sadness." in invoke("--classes sadness,anger --speaker s3")
    found = metadata(open_session(Path("m.onnx"), 1))
    assert (found["classes"], found["speaker"]) == (["anger", "sadness"], "s3")


def test_the_manuals_node_program_answers_as_predict_does(tiny, speech, tmp_path):
    modules = ROOT / ".node_cache/node_modules"
    if not shutil.which("node") or not (modules / "onnxruntime-node").is_dir():
        pytest.skip("needs Node 26, and: npm install --prefix .node_cache --ignore-scripts onnxruntime-node")
    (program,) = re.findall(r"^```js\n(.*?)^```", (ROOT / "docs/export.md").read_text("utf-8"), re.M | re.S)
    (tmp_path / "predict.cjs").write_text(program)
    export(tiny, tmp_path / "mine.onnx", classes="anger,happiness,neutral,sadness")
    environment = os.environ | {"NODE_PATH": str(modules), "ORT_DISABLE_TELEMETRY": "1"}
    for samples in speech[0], speech[3]:
        samples.tofile(tmp_path / "clip.f32")
        printed = subprocess.check_output(
            ["node", "predict.cjs", "mine.onnx", "clip.f32"], cwd=tmp_path, env=environment
        )
        assert json.loads(printed) == pytest.approx(tiny.predict(samples, rate=RATE)[0].probabilities, abs=ROUNDING)
