"""emotune cache"""

from typing import Annotated

from typer import Option


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete the cached features.")] = False,
    clear_all: Annotated[bool, Option("--clear-all", help="Delete the built encoders too.")] = False,
) -> None:
    """Show the cache, or clear it."""
    from emotune.features.cache import FeatureCache

    store = FeatureCache()
    if clear or clear_all:
        store.clear(encoders=clear_all)
    usage = store.usage()
    print(f"Folder:   {usage.folder} (set EMOTUNE_CACHE to move it)")
    print(f"Features: {usage.entries} entries, {usage.feature_bytes / 1e6:.1f} MB")
    print(f"Limit:    {usage.limit_bytes / 1e9:g} GB, past which the oldest go (set EMOTUNE_CACHE_GB to change it)")
    print(f"Encoders: {usage.encoder_bytes / 1e6:.1f} MB")
