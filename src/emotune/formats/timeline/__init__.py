"""Speaker turns in, and emotion over time out."""
