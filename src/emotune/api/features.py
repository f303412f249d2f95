"""Feature vectors for their own sake."""

from dataclasses import dataclass, field

import numpy as np

from emotune.api.inputs import READING, Inputs, corpus
from emotune.api.recognizer import RUNTIME
from emotune.features.catalog import DEFAULT_FEATURES, get_extractor
from emotune.features.extraction import extract
from emotune.formats.feature_files import write_features
from emotune.records.clips import Clip, ReadOptions
from emotune.records.errors import CorpusError
from emotune.records.files import PathLike
from emotune.records.runtime import Runtime


@dataclass(frozen=True)
class Features:
    """`values` are shaped (clips, columns). A clip that failed has NaN, and its cause in `errors`."""

    name: str
    views: int
    clips: tuple[Clip, ...] = field(repr=False)
    columns: tuple[str, ...] = field(repr=False)
    values: np.ndarray = field(repr=False)
    errors: tuple[str | None, ...] = field(repr=False)

    def save(self, path: PathLike) -> None:
        """As CSV, Parquet, NPZ or ARFF, by the extension."""
        write_features(path, self.clips, self.columns, self.values, ["error" if e else "ok" for e in self.errors])


def extract_features(
    inputs: Inputs,
    features: str = DEFAULT_FEATURES,
    *,
    rate: int | None = None,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Features:
    """A vector for every clip that can be decoded, whether it holds speech or not."""
    extractor, whole = get_extractor(features, runtime.device), corpus(inputs, rate=rate, reading=reading)
    if whole.columns is not None:
        raise CorpusError(f"{whole.name} is a feature table already. Give audio.")
    found = extract(whole.clips, extractor, runtime, screen=False)
    values = found.values.astype(np.float32, copy=False)
    values[~found.ok] = np.nan
    return Features(extractor.name, extractor.views, whole.clips, extractor.columns, values, tuple(found.errors))
