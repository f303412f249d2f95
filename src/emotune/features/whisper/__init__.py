"""The Whisper encoder as a feature set."""
