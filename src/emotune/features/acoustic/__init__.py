"""The two papers' hand-designed feature sets, computed from textbook definitions."""
