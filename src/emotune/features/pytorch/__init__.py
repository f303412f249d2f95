"""Encoders that run in PyTorch: Whisper on a GPU, and the wav2vec2 family on any device.

Only the `*network` modules import PyTorch. The processes that decode audio and a cluster's client do without it.
"""
