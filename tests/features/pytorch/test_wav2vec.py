import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import emotune
from emotune.dataset import extract
from emotune.features import extractor as extractor_module
from emotune.features.conditioning import condition
from emotune.features.extractor import get_extractor
from emotune.features.pytorch.wav2vec import wav2vec_encoder
from emotune.records.errors import MissingExtraError, ModelError
from emotune.records.runtime import Runtime, no_progress
from tests.features import hub_server

LARGE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
KINDS = {
    "wav2vec2 with a head": ("Wav2Vec2ForCTC", {}),
    "large wav2vec2": ("Wav2Vec2Model", LARGE),
    "hubert": ("HubertModel", {"feat_proj_layer_norm": False}),
    "hubert with batch norm": ("HubertModel", {"conv_pos_batch_norm": True}),
    "wavlm": ("WavLMModel", {}),
    "large wavlm": ("WavLMForSequenceClassification", LARGE),
}
SIZES = {"hidden_size": 16, "num_hidden_layers": 8, "num_attention_heads": 2, "intermediate_size": 24}
CONVOLUTIONS = {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 2}


def make(save_random, kind):
    import transformers

    model_class = getattr(transformers, KINDS[kind][0])
    return save_random(model_class, model_class.config_class(**SIZES, **CONVOLUTIONS, **KINDS[kind][1]))


@pytest.fixture(scope="module", params=KINDS)
def tiny(request, save_random):
    return make(save_random, request.param)


@pytest.fixture
def folder(save_random):
    return make(save_random, "wav2vec2 with a head")[1]


def as_transformers_runs_it(torch, model, sound, layers):
    from transformers import Wav2Vec2FeatureExtractor

    inputs = Wav2Vec2FeatureExtractor()(condition(sound)[0], sampling_rate=16_000, return_tensors="pt")
    with torch.no_grad():
        states = model(inputs.input_values, output_hidden_states=True).hidden_states
    return torch.cat([torch.nn.functional.layer_norm(states[n][0], states[n].shape[2:]).mean(0) for n in layers])


def change_config(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def test_it_pools_transformers_own_hidden_states(torch, tiny, sounds):
    extractor = get_extractor(f"hf:{tiny[1]}")
    assert (extractor.views, extractor.columns[0], extractor.columns[-1]) == (6, "layer2_0", "layer7_15")
    for sound in sounds[:2]:
        expected = as_transformers_runs_it(torch, tiny[0], sound, range(2, 8))
        np.testing.assert_allclose(extractor(sound), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Support for mismatched key_padding_mask")
def test_a_clip_does_not_hear_its_batch(torch, tiny, sounds):
    extractor = get_extractor(f"hf:{tiny[1]}")
    with torch.inference_mode():
        pieces = [extractor.piece(condition(sound)[0]) for sound in sounds]
        together = extractor._ready(no_progress).in_batches(pieces, 10**5)
    np.testing.assert_allclose(together, [extractor(sound) for sound in sounds], atol=1e-4)


@pytest.mark.usefixtures("cuda")
def test_cuda_agrees_with_the_cpu(tiny, clips):
    cpu, gpu = (
        extract(clips, get_extractor(f"hf:{tiny[1]}", device), Runtime(device, cache=False)).values
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu, cpu, atol=0.02)


def test_the_published_wav2vec2_base(torch, sounds, capfd):
    from transformers import Wav2Vec2Model

    extractor = get_extractor("hf:facebook/wav2vec2-base-960h")
    found = extractor(sounds[4])
    assert capfd.readouterr() == ("", "")
    model = Wav2Vec2Model.from_pretrained(extractor.variant.source, revision=extractor.variant.revision)
    np.testing.assert_allclose(found, as_transformers_runs_it(torch, model, sounds[4], range(4, 11)), atol=1e-3)


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    extractor_module._named_extractor.cache_clear()
    with hub_server.serving({"a" * 40: folder}) as server:
        hub_server.use(server, tmp_path, monkeypatch)
        yield server


def test_damaged_weights_from_the_hub_are_not_kept(hub, tmp_path, sounds):
    extractor = get_extractor("hf:lab/voice")
    hub.lasting_fault = "zeroes"
    with pytest.raises(ModelError, match="arrived damaged"):
        extractor(sounds[1])
    assert {path.suffix for path in (tmp_path / "cache/encoders").iterdir()} == {".commit", ".json"}


def test_the_hubs_own_cache_is_used_without_a_network(hub, folder, tmp_path, sounds, monkeypatch):
    repository = tmp_path / "hub/models--lab--voice"
    shutil.copytree(folder, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert (get_extractor("hf:lab/voice")(sounds[1]) == get_extractor(f"hf:{folder}")(sounds[1])).all()
    assert not hub.asked


def test_a_saved_model_outlives_the_hubs_main_branch_and_the_network(hub, save_random, examples, clips, tmp_path):
    tasks = set()
    runtime = Runtime(cache=False, progress=lambda task, *_: tasks.add(task))
    labelled = [clip._replace(label=("anger", "neutral")[row % 2]) for row, clip in enumerate(clips)]
    model = emotune.train(labelled, features="hf:lab/voice", runtime=runtime)
    model.save(tmp_path / "voice.emotune")
    expected = model.predict(clips[:2], runtime=runtime)
    assert model.card.features.version.startswith("a" * 40)
    assert "Downloading lab/voice (MB)" in tasks

    def predicted():
        extractor_module._named_extractor.cache_clear()
        hub.asked.clear()
        return emotune.load(tmp_path / "voice.emotune").predict(clips[:2], runtime=runtime)

    hub.commits["b" * 40] = make(save_random, "wavlm")[1]
    assert wav2vec_encoder("hf:lab/voice", "cpu").name == f"hf:lab/voice@{'b' * 40}"
    assert predicted() == expected
    assert not hub.asked
    shutil.rmtree(tmp_path / "cache")
    assert predicted() == expected
    assert set(hub.asked) == {"config.json", "model.safetensors"}


def test_a_fresh_process_resolves_a_name_without_pytorch_and_then_without_the_hub(hub, tmp_path):
    script = "import sys; from emotune.features.extractor import get_extractor as g; print(g('hf:lab/voice').name)"
    command = [sys.executable, "-c", script + "; assert 'torch' not in sys.modules"]
    places = {"HF_ENDPOINT": hub.address, "HF_HOME": str(tmp_path / "home")}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | places
    for offline in "01":
        found = subprocess.check_output(command, env=environment | {"HF_HUB_OFFLINE": offline}, text=True)
        assert found.strip() == f"hf:lab/voice@{'a' * 40}"


def test_pickled_weights_are_not_even_fetched(hub, folder, sounds):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    for name in "hf:lab/voice", f"hf:{folder}":
        with pytest.raises(ModelError, match="Pickled weights are never loaded"):
            get_extractor(name)(sounds[1])
    assert "pytorch_model.bin" not in hub.asked


def test_a_config_cannot_name_code(hub, folder, sounds):
    expected = wav2vec_encoder(f"hf:{folder}", "cpu")(sounds[1])
    (folder / "custom.py").write_text("raise SystemExit('ran')")
    change_config(
        folder,
        auto_map={"AutoModel": "custom.Model", "AutoConfig": "custom.Config"},
        transformers_weights="adapter_model.bin",
        **dict.fromkeys(("_attn_implementation", "_attn_implementation_internal", "attn_implementation"), "lab/kernel"),
    )
    assert (wav2vec_encoder(f"hf:{folder}", "cpu")(sounds[1]) == expected).all()
    assert not hub.asked


def test_a_folder_is_named_in_full_and_versioned_by_its_content(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    before = wav2vec_encoder(f"hf:{folder.name}", "cpu")
    assert before.name == f"hf:{folder.resolve()}"
    change_config(folder, hidden_act="relu")
    assert wav2vec_encoder(before.name, "cpu").version != before.version


def test_the_older_names_of_weight_norm_load(folder, sounds):
    from safetensors.numpy import load_file, save_file

    expected, weights = wav2vec_encoder(f"hf:{folder}", "cpu")(sounds[1]), load_file(folder / "model.safetensors")
    stem = "parametrizations.weight.original"
    older = {name.replace(f"{stem}0", "weight_g").replace(f"{stem}1", "weight_v"): w for name, w in weights.items()}
    save_file(older, folder / "older")
    os.replace(folder / "older", folder / "model.safetensors")
    assert any(name.endswith("weight_g") for name in older)
    assert (wav2vec_encoder(f"hf:{folder}", "cpu")(sounds[1]) == expected).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_type": "bert"}, "takes wav2vec2, hubert, wavlm"),
        ({"model_type": "whisper"}, "whisper:<folder>"),
        ({"model_type": ["wavlm"]}, "Cannot read the config.json"),
        ({"num_hidden_layers": 10**9}, "from 1 to 128"),
        ({"num_hidden_layers": 20}, "do not fit its config.json"),
        ({"intermediate_size": 25}, "size mismatch"),
        ({"conv_dim": [8]}, "is not valid"),
    ],
)
def test_a_wrong_config_is_named(folder, sounds, settings, message):
    change_config(folder, **settings)
    with pytest.raises(ModelError, match=message):
        wav2vec_encoder(f"hf:{folder}", "cpu")(sounds[1])


def test_damaged_weights_are_named(folder, sounds):
    from safetensors.numpy import load_file, save_file

    path = folder / "model.safetensors"
    save_file({name: weight * np.nan for name, weight in load_file(path).items()}, path)
    with pytest.raises(ModelError, match="not numbers"):
        wav2vec_encoder(f"hf:{folder}", "cpu")(sounds[1])
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ModelError, match="Cannot read the weights"):
        wav2vec_encoder(f"hf:{folder}", "cpu")(sounds[1])


@pytest.mark.parametrize("name", ["hf:", "hf:./nowhere", "hf:a/b/c", "hf:no spaces"])
def test_what_is_neither_folder_nor_name_is_refused_without_asking(hub, name):
    with pytest.raises(ModelError, match=r"config\.json"):
        get_extractor(name)
    assert not hub.asked


def test_the_extra_is_named(folder, sounds, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match=r"\[torch\]"):
        wav2vec_encoder(f"hf:{folder}", "cpu")(sounds[1])
