"""The dates, times, money, measures and ordinals of NVIDIA/NeMo-text-processing's test cases. About a minute.

VOXKILN_TEST_NEMO names a checkout of that repository. The figures in docs/text.md are for its commit 1f12635.
"""

import os
import unicodedata
from pathlib import Path

import pytest
from rapidfuzz.distance import Levenshtein

from tests.support import unavailable
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.phonemizers import phonemizer

pytestmark = pytest.mark.acceptance
KINDS = ("date", "time", "money", "measure", "ordinal")
# For each eSpeak voice, the share of cases that has to match.
AIMS = {"en-us": 0.85, "de": 0.7, "es": 0.7, "fr": 0.7, "hi": 0.7, "it": 0.7, "pt-br": 0.7}
LARGEST_DISTANCE = 0.15


def cases(language):
    """Each typed form, with the readings that NeMo accepts for it."""
    root = os.environ.get("VOXKILN_TEST_NEMO") or unavailable("set VOXKILN_TEST_NEMO to a checkout of NeMo's grammars")
    folder = Path(root, "tests", "nemo_text_processing", language[:2], "data_text_normalization")
    for file in filter(Path.is_file, (folder / f"test_cases_{kind}.txt" for kind in KINDS)):
        for line in file.read_text("utf-8").splitlines():
            if len(forms := line.split("~")) > 1:
                # The German files give the words first.
                typed, *readings = reversed(forms) if language == "de" else forms
                yield typed, readings


def sounds(text, language):
    """What a VITS voice is fed, less stress, spaces and punctuation. A refused text has no sounds."""
    front_end = phonemizer("espeak", language)
    try:
        symbols = "".join(front_end.read(front_end.normaliser(language, None)(text)))
    except InputError:
        return ""
    return "".join(each for each in symbols if each not in "ˈˌ" and unicodedata.category(each)[0] in "LM")


def matches(typed, readings, language):
    said, meant = sounds(typed, language), [sounds(reading, language) for reading in readings]
    return any(said and Levenshtein.distance(said, each) <= LARGEST_DISTANCE * len(each) for each in meant)


@pytest.mark.parametrize("language", AIMS)
def test_typed_forms_are_read_as_nemo_expects(language):
    results = [matches(typed, readings, language) for typed, readings in cases(language)]
    print(f"{language}: {sum(results)} of {len(results)} match, {sum(results) / len(results):.1%}")
    assert sum(results) >= AIMS[language] * len(results)
