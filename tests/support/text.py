"""The table of text cases, and the passages of a text."""

from tests.support import ROOT
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.passages import PassageReader

_LINES = (ROOT / "tests" / "runtime" / "text" / "cases.tsv").read_text("utf-8").splitlines()
# A language, a text as typed, and its words.
CASES = [tuple(line.replace("\\n", "\n").split("\t")) for line in _LINES if not line.startswith("#")]


def hard_sentences(language):
    """Each as typed, and spelt out."""
    lines = (ROOT / "configs" / "sentences" / f"{language}.hard.txt").read_text("utf-8").splitlines()
    return [tuple(line.split("\t")) for line in lines]


def passages(pieces, normaliser_for):
    reader = PassageReader(normaliser_for)
    for piece in pieces:
        yield from reader.feed(piece)
    yield from reader.finish()


def read(*pieces, language="en-us", **settings):
    return list(passages(pieces, lambda _, asked: Normaliser(asked or language, **settings)))
