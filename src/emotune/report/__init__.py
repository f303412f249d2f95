"""Rendering of finished results."""
