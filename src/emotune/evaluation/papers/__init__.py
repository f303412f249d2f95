"""The two papers' experiments, on arrays."""
