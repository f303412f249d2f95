"""Defaults in seconds, apart from the code that uses them so that `--help` need not import NumPy."""

MIN_PAUSE = 0.5
MAX_SEGMENT = 20.0
