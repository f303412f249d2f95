"""Scoring methods and models on labelled corpora."""
