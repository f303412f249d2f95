from dataclasses import replace

import numpy as np
import pytest

from emotune.dataset import extract
from emotune.features.conditioning import condition
from emotune.features.extractor import get_extractor
from emotune.features.pytorch.whisper import TorchWhisper
from emotune.features.variants import VARIANTS
from emotune.features.whisper.checkpoint import load_checkpoint
from emotune.features.whisper.distillation import SALIENCE
from emotune.features.whisper.encoder import WhisperEncoder
from emotune.features.whisper.graph import as_in_int8, build_graph
from emotune.features.whisper.pruning import pruned
from emotune.features.whisper.window import window
from emotune.records.errors import EmotuneError, ModelError
from emotune.records.runtime import Runtime, no_progress


@pytest.fixture
def int8(tiny_whisper):
    return get_extractor(f"whisper:{tiny_whisper[1]}")


@pytest.fixture
def floating(int8):
    return TorchWhisper(int8.variant, int8.version, "cpu")


@pytest.fixture
def unrounded(int8):
    extractor = TorchWhisper(int8.variant, int8.version, "cpu")
    extractor._weights = lambda progress: load_checkpoint(int8.variant, progress)
    return extractor


def built(variant, weights):
    encoder = WhisperEncoder(variant)
    encoder.graph_path.parent.mkdir(parents=True, exist_ok=True)
    encoder.graph_path.write_bytes(build_graph(variant, weights, no_progress).SerializeToString())
    return encoder


def distance(found, expected):
    return np.linalg.norm(np.float32(found) - expected) / np.linalg.norm(np.float32(expected))


@pytest.mark.parametrize("name", VARIANTS)
def test_a_model_sees_the_same_feature_set_on_every_device(name):
    cpu, gpu = get_extractor(name), get_extractor(name, "cuda")
    assert type(cpu) is not type(gpu)
    for field in "name", "version", "columns", "views", "dtype":
        assert getattr(gpu, field) == getattr(cpu, field)


def test_a_stand_in_counts_as_many_copies_of_its_frame(torch, tiny_whisper, unrounded, sounds):
    """Transformers' own modules, with no bias: each stand-in is really there as often as it is said to count."""
    encoder, gelu = tiny_whisper[0].encoder, torch.nn.functional.gelu
    sound = sounds[0][: 59 * 320]
    part = window(sound, unrounded.variant)
    copies = np.exp(part.key_bias).round().astype(int)
    assert copies.sum() == 1500
    with torch.no_grad():
        frames = gelu(encoder.conv2(gelu(encoder.conv1(torch.tensor(part.mel.T, dtype=torch.float32))))).T
        frames = (frames[part.sources] + encoder.embed_positions.weight[part.positions])[np.repeat(range(72), copies)]
        expected = []
        for layer in encoder.layers:
            frames = layer(frames[None], None)[0].reshape(1500, -1)
            expected.append(torch.nn.functional.layer_norm(frames[:60], (32,)).mean(0))
    found = unrounded._ready(no_progress).means([unrounded.piece(sound)])[0]
    np.testing.assert_allclose(found, torch.cat(expected), atol=1e-4)


def test_it_agrees_with_int8_also_past_one_window(int8, floating, sounds):
    for sound in *sounds, np.tile(sounds[2], 5):
        assert distance(floating(sound), int8(sound)) < 0.02
    assert distance(floating(sounds[0]), int8(sounds[1])) > 0.1


def test_a_halved_encoder_agrees_with_int8_alone_and_in_a_batch(torch, int8, sounds):
    variant = replace(int8.variant, name="whisper-halved", trimmed=True, halved=True)
    halved = built(variant, load_checkpoint(int8.variant, no_progress))
    floating = TorchWhisper(replace(int8.variant, trimmed=True, halved=True), int8.version, "cpu")
    with torch.inference_mode():
        together = floating._ready(no_progress).in_batches([floating.frontend(sound)[0] for sound in sounds], 10**5)
    for sound, found in zip(sounds, together, strict=True):
        assert distance(found, halved(sound)) < 0.02 < distance(found, int8(sound))


def test_layers_with_different_numbers_of_units_agree_with_int8(int8, sounds):
    weights, random = load_checkpoint(int8.variant, no_progress), np.random.default_rng(0)
    pruning = {}
    for layer in range(int8.variant.depth):
        kept = random.permutation(len(weights[f"layers.{layer}.fc1.bias"]))[: 4 + 2 * layer]
        parts = {"kept": kept, "up": random.normal(size=(32, 1)), "down": random.normal(0, 0.1, (1, len(kept)))}
        pruning |= {f"layers.{layer}.{name}": part for name, part in (parts | {"bias": np.float32(0)}).items()}
    narrow = pruned(weights, pruning, int8.variant.depth)
    encoder = built(replace(int8.variant, name="whisper-narrow"), narrow)
    floating = TorchWhisper(int8.variant, int8.version, "cpu")
    floating._weights = lambda progress: as_in_int8(narrow, int8.variant.depth)
    assert distance(floating(sounds[0]), encoder(sounds[0])) < 0.02 < distance(floating(sounds[0]), int8(sounds[0]))


@pytest.mark.parametrize("halved", [False, True])
def test_frames_are_weighed_by_their_salience_as_in_int8(torch, int8, sounds, halved):
    variant, weights = replace(int8.variant, halved=halved), load_checkpoint(int8.variant, no_progress)
    salient = weights | {SALIENCE: np.random.default_rng(0).normal(0, 0.3, variant.width).astype(np.float32)}
    encoder = built(replace(variant, name=f"whisper-salient-{halved}"), salient)
    even = built(replace(variant, name=f"whisper-even-{halved}"), weights)
    floating = TorchWhisper(variant, int8.version, "cpu")
    floating._weights = lambda progress: as_in_int8(salient, variant.depth)
    with torch.inference_mode():
        together = floating._ready(no_progress).in_batches([floating.frontend(sound)[0] for sound in sounds], 10**5)
    for sound, found in zip(sounds, together, strict=True):
        assert distance(found, encoder(sound)) < 0.03 < distance(found, even(sound))


def test_the_weights_are_rounded_as_the_int8_graph_rounds_them(int8, floating, unrounded, sounds):
    assert distance(floating(sounds[2]), int8(sounds[2])) < 0.5 * distance(unrounded(sounds[2]), int8(sounds[2]))


@pytest.mark.parametrize("batch_frames", [300, 10**5])
def test_a_clip_does_not_hear_its_batch(torch, floating, sounds, batch_frames):
    pieces = [floating.piece(condition(sound)[0]) for sound in sounds]
    with torch.inference_mode():
        together = floating._ready(no_progress).in_batches(pieces, batch_frames)
    np.testing.assert_allclose(together, [floating(sound) for sound in sounds], atol=2e-5)


def test_cache_entries_are_apart_from_those_of_int8(int8, floating, clips, tmp_path, monkeypatch):
    monkeypatch.setenv("EMOTUNE_CACHE", str(tmp_path))
    first = extract(clips[:2], int8, Runtime()).values
    second = extract(clips[:2], floating, Runtime()).values
    assert (second == extract(clips[:2], floating, Runtime(cache=False)).values).all()
    assert (first != second).any()
    assert (first == extract(clips[:2], int8, Runtime()).values).all()


def test_published_weights_are_fetched_once(int8, floating, sounds, tmp_path, monkeypatch):
    weights, expected = [load_checkpoint(int8.variant, no_progress)], floating(sounds[0])
    monkeypatch.setenv("EMOTUNE_CACHE", str(tmp_path))
    monkeypatch.setattr("emotune.features.whisper.checkpoint.load_checkpoint", lambda *_: weights.pop())
    published = replace(int8.variant, name="whisper-test")
    for _ in range(2):
        assert distance(TorchWhisper(published, "1", "cpu")(sounds[0]), expected) < 0.002
    (copy,) = (tmp_path / "encoders").iterdir()
    copy.write_bytes(copy.read_bytes()[:1000])
    with pytest.raises(ModelError, match="Delete that file"):
        TorchWhisper(published, "1", "cpu")(sounds[0])


def test_the_users_thread_count_is_kept(torch, floating, sounds):
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        floating(sounds[1])
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


@pytest.mark.usefixtures("cuda")
def test_cuda_agrees_with_float32(int8, floating, clips):
    found = extract(clips, get_extractor(int8.name, "cuda"), Runtime("cuda", cache=False)).values
    assert distance(found, extract(clips, floating, Runtime(cache=False)).values) < 0.003


@pytest.mark.usefixtures("cuda")
def test_batches_shrink_to_the_free_memory(torch, int8, floating, sounds):
    network = TorchWhisper(int8.variant, int8.version, "cuda")._ready(no_progress)
    pieces, network.batch_frames = [floating.piece(sounds[2])] * 1000, 10**6
    pieces = [piece._replace(inputs=piece.inputs._replace(mel=np.float16(piece.inputs.mel))) for piece in pieces]
    expected, total = network.means(pieces[:1]), torch.cuda.mem_get_info()[1]
    try:
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 10**8) / total)
        assert distance(network.means(pieces), expected.repeat(1000, axis=0)) < 0.003
        assert network.batch_frames < 10**6
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(1e-9)
        with pytest.raises(EmotuneError, match="too little free memory"):
            network.means([pieces[0]._replace(inputs=pieces[0].inputs._replace(mel=np.zeros((10**6, 80), "f2")))])
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
