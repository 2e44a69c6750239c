"""`voxkiln studio`: one local page on which to record, review and correct a corpus, and to build and hear its voice."""
