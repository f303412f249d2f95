"""Readers of corpora and writers of results, one file per format."""
