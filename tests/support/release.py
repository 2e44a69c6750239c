"""The first release, run from the repository's history, for what it wrote that is too large to keep here."""

RELEASE = "e1afc11"
FOLDERS = ("configs", "convert", "eval", "export", "pipeline", "quantize", "runtime", "train")
