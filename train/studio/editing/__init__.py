"""Changing a corpus's transcript file in place, so that every change can be undone and none is lost."""
