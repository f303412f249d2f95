"""Classifiers and adaptation methods on arrays."""
