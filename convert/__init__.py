"""Named graph rewrites. Nothing here knows a model family."""
