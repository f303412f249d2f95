"""Labelling a corpus one clip at a time, with the model refitted and its score estimated after each label."""
