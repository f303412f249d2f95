"""What a worker runs. `folder` is the client's working folder, from which relative paths are read."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from emotune.features.analysis import ANALYSIS_VERSION, Analysis, Job, analyse
from emotune.features.batched.encoder import TorchEncoder, hear
from emotune.features.cache_keys import CacheKeys
from emotune.features.catalog import get_extractor
from emotune.features.extractor import Extractor
from emotune.records.clips import Clip
from emotune.records.errors import ModelError


class Recipe(NamedTuple):
    """Names the client's extractor, so that no weights travel. `features` is None if clips are only screened."""

    features: str | None
    version: str
    device: str

    @classmethod
    def of(cls, extractor: Extractor | None, device: str) -> "Recipe":
        version = f"{extractor.version if extractor else ''}/{ANALYSIS_VERSION}"
        return cls(extractor.name if extractor else None, version, device)


def hash_clips(clips: Sequence[Clip], folder: str) -> list[bytes | None]:
    return CacheKeys().of_clips(_anchored(clip, folder) for clip in clips)


def analyse_jobs(jobs: Sequence[Job], folder: str, recipe: Recipe) -> tuple[list[Analysis], list[str]]:
    """The analyses, and the paths of the files that are not there."""
    extractor = get_extractor(recipe.features, recipe.device) if recipe.features else None
    if (own := Recipe.of(extractor, recipe.device)) != recipe:
        raise ModelError(
            f"It has {own.features or 'speech detection'} at version {own.version}, but the client has "
            f"{recipe.version}. Install the same emotune and encoder on both."
        )
    anchored = [job._replace(clip=_anchored(job.clip, folder)) for job in jobs]
    if isinstance(extractor, TorchEncoder) and extractor.batched:
        analyses = list(extractor.finish(hear(job, extractor.frontend) for job in anchored))
    else:
        analyses = [analyse(job, extractor) for job in anchored]
    unseen = []
    for row, (job, here) in enumerate(zip(jobs, anchored, strict=True)):
        if error := analyses[row].error:
            analyses[row] = Analysis(error=error.replace(here.clip.path, job.clip.path, 1))
            if job.clip.waveform is None and not os.path.isfile(here.clip.path):
                unseen.append(here.clip.path)
    return analyses, unseen


def _anchored(clip: Clip, folder: str) -> Clip:
    return clip if clip.waveform is not None else clip._replace(path=os.path.join(folder, clip.path))
