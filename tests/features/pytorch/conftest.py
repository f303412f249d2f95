import numpy as np
import pytest

from emotune.audio.decode import decode
from emotune.records.clips import Clip


@pytest.fixture(scope="session")
def clips(examples):
    return [Clip(str(path)) for path in sorted((examples / "clips").iterdir())[:12]]


@pytest.fixture(scope="session")
def sounds(clips):
    """Of very different lengths, so that a batch of them is mostly padding."""
    speech = [decode(clip) for clip in clips[:4]]
    return [speech[0], speech[1][4000:9000], np.concatenate(speech[1:]), np.zeros(10, np.float32), speech[3][:20_001]]


@pytest.fixture(scope="session")
def torch():
    pytest.importorskip("transformers")
    return pytest.importorskip("torch")


@pytest.fixture(scope="session")
def cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def save_random(torch, tmp_path_factory):
    """Save a model whose biases and norms are random too, so that none can be left out unnoticed."""

    def save(model_class, config):
        torch.manual_seed(0)
        model, folder = model_class(config).eval(), tmp_path_factory.mktemp("model")
        for values in model.state_dict().values():
            if values.is_floating_point():
                values += 0.1 * torch.randn_like(values)
        model.save_pretrained(folder)
        return model, folder

    return save


@pytest.fixture(scope="session")
def tiny_whisper(save_random):
    from transformers import WhisperConfig, WhisperModel

    sizes = {"d_model": 32, "encoder_layers": 3, "decoder_layers": 1, "encoder_ffn_dim": 48, "decoder_ffn_dim": 8}
    tokens = {"vocab_size": 4, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
    return save_random(
        WhisperModel, WhisperConfig(**sizes, **tokens, encoder_attention_heads=2, decoder_attention_heads=2)
    )
