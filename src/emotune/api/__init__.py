"""Paths in, results out."""
