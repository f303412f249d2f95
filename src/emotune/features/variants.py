"""An encoder's source and shape, which of its layers are used, and the Whisper encoders that there are."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

from emotune.records.errors import ModelError

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
LOCAL_PREFIX = "whisper:"
HALVED_AFTER = 4
# Of the tensors in use, from files whose own SHA-256 was the one that the hub states for the revision.
_DIGESTS = {
    "openai/whisper-tiny": "cb00f6695407819a2483e3f7e05e0af1a662e171cc258fe4a1051cb72902f99b",
    "openai/whisper-base": "62e8f1ae01aca193e9ae58f143f3cc29c16773e64fb9728639d2af992815a3ee",
    "openai/whisper-small": "1b46584524edf6eb914845c0ebed90d8b19e601a95746f31f085de69ccc7f228",
    "openai/whisper-medium": "dba000e66775ac250a9b8a2cca78ca3a347cb2b61b822b855ff2559e65b05db5",
    "openai/whisper-large-v3": "eece6238198c22c9807e79ec8d3ffe59607e70c4d63089a6bccbb632f59217eb",
    "openai/whisper-large-v3-turbo": "9b58e9cc9bbba00abb8449e2249d1aa9c8944b35fde02d119a00f522908040fe",
}


@dataclass(frozen=True)
class Variant:
    """`source` is a hub repository or a folder. `revision` is its commit, or for a folder a hash of the weights.

    Three things save work. A `trimmed` encoder leaves out noise at a clip's ends, and has fewer frames that stand in
    for padding. A `distilled` one lacks some feed-forward units, and was trained to do without them and ignore noise.
    A `halved` one goes on after the layer HALVED_AFTER with the mean of each pair of frames, which is 25 a second.
    """

    name: str
    source: str
    revision: str
    layers: int
    width: int
    heads: int
    mels: int
    trimmed: bool = False
    distilled: bool = False
    halved: bool = False

    @property
    def digest(self) -> str:
        """The SHA-256 of the tensors in use, for an encoder from the hub."""
        return _DIGESTS[self.source]

    @property
    def stand_ins(self) -> int:
        return 8 if self.trimmed else 12

    @property
    def is_local(self) -> bool:
        return self.name.startswith(LOCAL_PREFIX)

    @property
    def pooled_layers(self) -> tuple[int, ...]:
        """Up to seven layers, counted from 1. The top ones hold words more than emotion, and are not computed."""
        first, last = max(1, self.layers // 3), max(round(self.layers * 5 / 6), min(self.layers, 6))
        return tuple(sorted({round(first + (last - first) * step / 6) for step in range(7)}))

    @property
    def columns(self) -> tuple[str, ...]:
        """A model of tables knows them only by their columns, so those of a cheaper encoder say what it is."""
        kind = "distilled_" * self.distilled + "halved_" * self.halved
        return tuple(f"{kind}layer{layer}_{unit}" for layer in self.pooled_layers for unit in range(self.width))

    @property
    def depth(self) -> int:
        return self.pooled_layers[-1]


def _published(size: str, revision: str, layers: int, width: int, mels: int = 80) -> Variant:
    return Variant(f"whisper-{size}", f"openai/whisper-{size}", revision, layers, width, width // 64, mels)


_SMALL = _published("small", "973afd24965f72e36ca33b3055d56a652f456b4d", 12, 768)
VARIANTS = {
    variant.name: variant
    for variant in (
        replace(_SMALL, name="whisper-small-distilled", trimmed=True, distilled=True),
        replace(_SMALL, name="whisper-small-distilled-25hz", trimmed=True, distilled=True, halved=True),
        replace(_SMALL, name="whisper-small-25hz", trimmed=True, halved=True),
        _published("tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af", 4, 384),
        _published("base", "e37978b90ca9030d5170a5c07aadb050351a65bb", 6, 512),
        _SMALL,
        _published("medium", "abdf7c39ab9d0397620ccaea8974cc764cd0953e", 24, 1024),
        _published("large-v3", "06f233fe06e710322aca913c1bc4249a0d71fce1", 32, 1280, mels=128),
        _published("large-v3-turbo", "41f01f3fe87f28c78e2fbf8b568835947dd65ed9", 32, 1280, mels=128),
    )
}


def local_variant(folder: str) -> Variant:
    """A Whisper model in a folder, as transformers saves it."""
    root = Path(folder).expanduser().resolve()
    try:
        config = json.loads((root / CONFIG_FILE).read_bytes())
        keys = ("encoder_layers", "d_model", "encoder_attention_heads", "num_mel_bins")
        layers, width, heads, mels = (int(config[key]) for key in keys)
        with (root / WEIGHTS_FILE).open("rb") as weights:
            revision = hashlib.file_digest(weights, "sha256").hexdigest()[:40]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(
            f"{folder} is not a Whisper model ({type(error).__name__}: {error}). "
            f"The folder needs the config.json and {WEIGHTS_FILE} that transformers saves."
        ) from error
    return Variant(f"{LOCAL_PREFIX}{root}", str(root), revision, layers, width, heads, mels)
