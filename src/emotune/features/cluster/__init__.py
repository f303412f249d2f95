"""Extraction on Dask workers that can see the audio."""
