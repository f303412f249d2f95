"""Folds in, scores out: the one engine behind evaluating, adapting and the papers."""
