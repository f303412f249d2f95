import numpy as np
import pytest

from emotune import Clip
from emotune.audio.decode import decode
from emotune.features.conditioning import condition
from emotune.features.extractor import DEFAULT_FEATURES, get_extractor
from emotune.features.variants import VARIANTS
from emotune.features.whisper.encoder import WhisperEncoder
from emotune.features.whisper.window import log_mel, window
from emotune.records.errors import ModelError

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def speech(examples):
    return [decode(Clip(str(path))) for path in sorted((examples / "clips").iterdir())[::8]]


def pooled(states, variant, frames):
    standard = [torch.nn.functional.layer_norm(states[n][0, :frames], (variant.width,)) for n in variant.pooled_layers]
    return torch.cat([layer.mean(0) for layer in standard]).numpy()


@torch.no_grad()
def through_layers(encoder, variant, samples, stand_ins=True):
    """transformers' own modules, in float32, on the same frames."""
    part = window(condition(samples)[0], variant)
    frames = int((part.pooling > 0).sum())
    kept = slice(None if stand_ins else frames)
    gelu = torch.nn.functional.gelu
    x = gelu(encoder.conv2(gelu(encoder.conv1(torch.tensor(part.mel).T[None])))).permute(0, 2, 1)
    states = [x[:, part.sources[kept]] + encoder.embed_positions.weight[part.positions[kept]]]
    mask = torch.tensor(part.key_bias[kept]).expand(1, 1, states[0].shape[1], -1)
    for layer in encoder.layers:
        states.append(layer(states[-1], mask))
    return pooled(states, variant, frames)


@torch.no_grad()
def as_published(encoder, variant, samples):
    """Padded to 30 s, with nothing of ours but the trimming."""
    sound, states = condition(samples)[0], [None]
    mel = transformers.WhisperFeatureExtractor()(sound, sampling_rate=16_000, return_tensors="pt").input_features
    hooks = [layer.register_forward_hook(lambda _, __, out: states.append(out)) for layer in encoder.layers]
    encoder(mel)
    for hook in hooks:
        hook.remove()
    return pooled(states, variant, len(sound) // 320 + 1)


def error(found, truth):
    """Against the spread between clips, which is what a classifier has to work with."""
    return float(np.sqrt((np.array(found) - truth).var(axis=0).mean() / np.var(truth, axis=0).mean()))


@pytest.mark.parametrize("mels", [80, 128])
def test_the_spectrogram_is_whispers(speech, mels):
    reference = transformers.WhisperFeatureExtractor(feature_size=mels)
    expected = reference(speech[0], sampling_rate=16_000, padding=False, return_tensors="np").input_features[0]
    np.testing.assert_allclose(log_mel(speech[0], mels), expected.T, atol=2e-4)


def test_a_local_folder_matches_transformers_layers(small_whisper, speech):
    folder, encoder = small_whisper
    extractor = get_extractor(f"whisper:{folder}")
    expected = np.array([through_layers(encoder, extractor.variant, samples) for samples in speech])
    found = np.array([extractor(samples) for samples in speech])
    assert found.shape == (len(speech), len(extractor.columns))
    assert np.linalg.norm(found - expected) < 0.04 * np.linalg.norm(expected)


def test_published_weights_match_transformers_and_stand_ins_restore_the_padding(speech):
    variant = VARIANTS["whisper-base"]
    encoder = transformers.WhisperModel.from_pretrained(variant.source, revision=variant.revision).encoder.eval()
    ours = [get_extractor("whisper-base")(samples) for samples in speech]
    assert error(ours, np.array([through_layers(encoder, variant, samples) for samples in speech])) < 0.15
    padded = np.array([as_published(encoder, variant, samples) for samples in speech])
    bare = [through_layers(encoder, variant, samples, stand_ins=False) for samples in speech]
    assert error(ours, padded) < 0.7 * error(bare, padded)


def test_several_cores_give_the_same_values(speech):
    extractor = get_extractor(DEFAULT_FEATURES)
    for samples in (speech[0], np.concatenate(speech)):
        np.testing.assert_array_equal(extractor.on_cores(samples, 2), extractor(samples))


def test_a_long_clip_is_pooled_over_all_of_it(speech):
    extractor = get_extractor("whisper-tiny")
    start, one, other = np.resize(speech[0], 35 * 16_000), np.resize(speech[1], 400_000), np.resize(speech[2], 400_000)
    assert np.abs(extractor(np.r_[start, one]) - extractor(np.r_[start, other])).max() > 0.05


@pytest.mark.parametrize("count", [0, 1, 160, 21 * 16_000 - 2000, 30 * 16_000])
def test_any_length_gives_finite_values(count):
    samples = np.random.default_rng(0).normal(0, 0.1, count).astype(np.float32)
    assert np.isfinite(get_extractor("whisper-tiny")(samples)).all()


def test_a_damaged_graph_names_the_remedy(tmp_path, monkeypatch, speech):
    monkeypatch.setenv("EMOTUNE_CACHE", str(tmp_path))
    extractor = WhisperEncoder(VARIANTS["whisper-tiny"])
    extractor.graph_path.parent.mkdir()
    extractor.graph_path.write_bytes(b"not a graph")
    with pytest.raises(ModelError, match="Delete that file"):
        extractor(speech[0])


def test_a_folder_that_is_no_whisper_is_refused(tmp_path):
    with pytest.raises(ModelError, match="is not a Whisper model"):
        get_extractor(f"whisper:{tmp_path}")
