"""Audio to vectors, with the cache."""
