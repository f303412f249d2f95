"""Feature sets by name."""

from functools import cache
from pkgutil import resolve_name

from emotune.features.devices import check_device_name
from emotune.features.extractor import Extractor
from emotune.features.whisper.variants import LOCAL_PREFIX, VARIANTS
from emotune.records.errors import choose

DEFAULT_FEATURES = "whisper-small"
_WHISPER = "emotune.features.whisper.encoder:whisper_encoder"

# A name with a colon stands for a family. Factories take the name and the device.
FEATURE_SETS = {
    **dict.fromkeys(VARIANTS, _WHISPER),
    f"{LOCAL_PREFIX}<folder>": _WHISPER,
    "hf:<model>": "emotune.features.batched.wav2vec:wav2vec_encoder",
}
# Feature sets that have no settings.
ACOUSTIC_SETS = {
    "emobase988": "emotune.features.acoustic.emobase:Emobase988",
    "prosody204": "emotune.features.acoustic.prosody:Prosody204",
}


@cache
def get_extractor(name: str, device: str = "cpu") -> Extractor:
    """One shared instance for each name, since an encoder is large. Acoustic sets run on the CPU on any device."""
    check_device_name(device)
    if name in ACOUSTIC_SETS:
        return resolve_name(ACOUSTIC_SETS[name])()
    family = next((key for key in FEATURE_SETS if ":" in key and name.startswith(key.split("<")[0])), name)
    return resolve_name(choose("feature set", family, FEATURE_SETS | ACOUSTIC_SETS))(name, device)
