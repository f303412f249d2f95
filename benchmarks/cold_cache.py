"""A cache for timing new audio."""

from pathlib import Path

from emotune.records.runtime import cache_folder


def cache_without_features(parent: Path) -> str:
    """A value for EMOTUNE_CACHE that shares the user's built encoders and compiled code, so neither is timed."""
    (folder := parent / "cache").mkdir()
    for name in "encoders", "compiled":
        (cache_folder() / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(cache_folder().resolve() / name)
    return str(folder)
