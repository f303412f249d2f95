"""Files that hold a header and rows. Each module reads one format into a `Table`, and `reader.py` chooses."""
