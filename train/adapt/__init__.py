"""mode=adapt: move a published voice to a new speaker's pitch, pace and timbre, in minutes on a CPU."""
