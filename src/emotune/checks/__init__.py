"""What can be wrong with a corpus."""
