"""The files in tests/formats/, which earlier releases wrote."""


def stored_run(stored, folder):
    """The `out=` of a run of the second release: two rounds, two speakers, a lexicon and a pace of 1.25."""
    (out := folder / "out").mkdir()
    stored("bundle-3").rename(out / "bundle")
    stored("checkpoint-1-rounds").rename(out / "checkpoints")
    return out
