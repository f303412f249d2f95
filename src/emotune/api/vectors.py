"""A corpus's vectors in a given feature set, whether it is audio or a table."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from emotune.features.catalog import DEFAULT_FEATURES, get_extractor
from emotune.features.extraction import Extraction, extract, extract_chunks
from emotune.features.extractor import Extractor
from emotune.features.fingerprint import FINGERPRINT_BYTES
from emotune.records.card import TABLE_FEATURES, FeatureSet
from emotune.records.clips import Clip, Corpus
from emotune.records.errors import CorpusError, ModelError, OptionError
from emotune.records.runtime import Runtime

_FAILURES_NAMED = 5
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Vectors:
    """The clips of a corpus that could be used, each with its vector and fingerprint."""

    corpus: Corpus
    values: np.ndarray
    fingerprints: np.ndarray

    @property
    def clips(self) -> tuple[Clip, ...]:
        return self.corpus.clips

    @property
    def speakers(self) -> np.ndarray:
        return np.array([clip.speaker or "" for clip in self.clips], str)

    def rows(self, kept: np.ndarray) -> "Vectors":
        if kept.all():
            return self
        clips = (self.clips[row] for row in np.flatnonzero(kept))
        return Vectors(self.corpus.with_clips(clips), self.values[kept], self.fingerprints[kept])


def feature_set(name: str | None, corpus: Corpus, runtime: Runtime) -> FeatureSet:
    """The named set for audio, and a table's own columns for a table."""
    if corpus.columns is None:
        extractor = get_extractor(name or DEFAULT_FEATURES, runtime.device)
        return FeatureSet(extractor.name, extractor.width, extractor.version, extractor.views)
    if name not in (None, TABLE_FEATURES):
        raise OptionError(f"{corpus.name} is a feature table, so {name} cannot be computed. Leave out --features.")
    return FeatureSet(TABLE_FEATURES, len(corpus.columns), columns=corpus.columns)


def extractor_of(features: FeatureSet, runtime: Runtime) -> Extractor:
    extractor = get_extractor(features.name, runtime.device)
    if extractor.version != features.version:
        raise ModelError(
            f"The model reads {features.name} at version {features.version}, but here that is {extractor.version}. "
            "Use the encoder that it was made with, or make the model again."
        )
    return extractor


def chunks_of(corpus: Corpus, features: FeatureSet, runtime: Runtime) -> Iterator[Extraction]:
    if _is_table(corpus, features):
        return iter([_from_table(corpus, features)])
    return extract_chunks(corpus.clips, extractor_of(features, runtime), runtime)


def usable_vectors(corpus: Corpus, features: FeatureSet, runtime: Runtime) -> Vectors:
    """Clips that are broken or hold no speech are left out with a warning."""
    if _is_table(corpus, features):
        found = _from_table(corpus, features)
    else:
        found = extract(corpus.clips, extractor_of(features, runtime), runtime)
    failed = np.flatnonzero(~found.ok)
    causes = [found.errors[row] or f"{corpus.clips[row].path} holds no speech." for row in failed[:_FAILURES_NAMED]]
    if len(failed) == len(corpus):
        raise CorpusError(f"No clip of {corpus.name} can be used. {''.join(causes[:1])}".strip())
    if causes:
        rest = ["Run 'emotune check' to see them all."] * (len(failed) > len(causes))
        _log.warning(
            "\n  ".join(["%s: %d of %d clips are left out."] + ["%s"] * len(causes) + rest),
            corpus.name,
            len(failed),
            len(corpus),
            *causes,
        )
    return Vectors(corpus, found.values, found.screenings["fingerprint"]).rows(found.ok)


def _is_table(corpus: Corpus, features: FeatureSet) -> bool:
    if corpus.columns is not None and features.columns is None:
        raise CorpusError(
            f"{corpus.name} is a feature table, but the model reads {features.name}, which it computes from audio. "
            "Give the audio, or train a model on such tables."
        )
    if corpus.columns is None and features.columns is not None:
        raise CorpusError(
            f"{corpus.name} is audio, but the model reads a table of {len(features.columns)} features. "
            "Give such a table, or train a model on audio."
        )
    return corpus.columns is not None


def _from_table(corpus: Corpus, features: FeatureSet) -> Extraction:
    position = {name: index for index, name in enumerate(corpus.columns or ())}
    if missing := [name for name in features.columns or () if name not in position]:
        raise CorpusError(
            f"{corpus.name} lacks {len(missing)} of the model's columns, such as {missing[0]!r}. "
            "Extract its features with the same configuration."
        )
    order = [position[name] for name in features.columns or ()]
    found = Extraction.blank(len(corpus), len(order), np.float32)
    for row, clip in enumerate(corpus.clips):
        vector = np.asarray(clip.vector, np.float32)[order]
        if np.isfinite(vector).all():
            found.values[row] = vector
            digest = hashlib.blake2b(vector.tobytes(), digest_size=FINGERPRINT_BYTES).digest()
            found.screenings["fingerprint"][row] = np.frombuffer(digest, np.uint8)
        else:
            column = (features.columns or ())[np.isfinite(vector).argmin()]
            found.statuses[row] = "error"
            found.errors[row] = f"{clip.path} has no number for {column!r}. Fill it in, or remove the row."
    return found
