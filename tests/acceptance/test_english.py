"""Kokoro's first "I", homographs, and Kokoro's symbols beside misaki's. About 8 minutes on two cores.

VOXKILN_TEST_HOMOGRAPHS names a checkout of google-research-datasets/WikipediaHomographData.
"""

import json
import os
import re
import subprocess
from difflib import SequenceMatcher
from pathlib import Path

import pytest

from tests.acceptance.test_hard_text import bundle_of  # noqa: F401
from tests.support import unavailable
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.runtime import load
from voxkiln.runtime.text.homographs import readings
from voxkiln.runtime.text.kokoro import english, front_end, plain_front_end
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.text.phonemizers import phonemizer
from voxkiln.train.homographs.examples import everyday, wikipedia

pytestmark = pytest.mark.acceptance
# These are model-written.
AFTER_I = """always lock the door|am not hungry|ate an apple|often walk home|agree with you|own a red bicycle
    |asked for help|opened the window|enjoy long walks|arrived too late|admire her work|expect some rain
    |only want water|ordered the soup|understand the problem|answered the phone|eat early|offered him tea
    |avoid busy roads|earn very little|imagine it is cold|added more salt|owe you a lunch|almost fell over
    |invited the neighbours|accept your offer|even washed the car|already paid|aim to finish soon|adore this song"""
SENTENCES = [f"I {words.strip()}." for words in AFTER_I.split("|")]
VOICES = ("af_heart", "am_michael", "bf_emma")
MISAKI = """
import json, sys
from misaki import en, espeak
read = en.G2P(fallback=espeak.EspeakFallback(british=False))
json.dump([read(text)[0] for text in json.load(sys.stdin)], sys.stdout)
"""


def labelled(split):
    root = os.environ.get("VOXKILN_TEST_HOMOGRAPHS") or unavailable("set VOXKILN_TEST_HOMOGRAPHS to a checkout")
    return list(wikipedia(Path(root, "data", split)))


def test_whisper_hears_a_first_i_before_a_vowel(bundle_of):  # noqa: F811
    with load(bundle_of("kokoro")) as speaker:
        clips = [speaker.speak(text, voice=voice) for voice in VOICES for text in SENTENCES]
    scorers = Scorers(EvalOptions(whisper="base"))
    heard = scorers.heard_each(scorers.recogniser_for("en"), clips, "en")
    missed = [text for text in heard if not re.match(r"\W*I\b", text)]
    print(f'"I" is heard in {len(clips) - len(missed)} of {len(clips)}; not in {missed}')
    assert len(SENTENCES) == 30 and len(missed) <= 0.05 * len(clips)


def has_its_reading(example, symbols, symbols_of):
    """The sentence's symbols hold the right reading, and not another one unless the word occurs again.

    Secondary stress is ignored, and so is the flap that a word's last t becomes before a vowel.
    """

    def plain(text):
        return re.sub("[ɾT]", "t", text.replace("ˌ", ""))

    forms = {reading.name: plain(symbols_of(example.word, reading)) for reading in readings()[example.word]}
    right, said = forms.pop(example.reading), plain(symbols)
    is_repeated = len(re.findall(rf"\b{example.word}", example.sentence, re.IGNORECASE)) > 1
    return right in said and (
        is_repeated or not any(f in said.replace(right, " ") for f in forms.values() if f != right)
    )


@pytest.mark.parametrize("family", ["vits", "kokoro"])
def test_homographs_are_read_rightly(family):
    """Scored on the symbols that the model is fed. The figure in brackets is for eSpeak's own choice of reading."""
    espeak, normalise = phonemizer("espeak", "en-us"), Normaliser("en-us")
    examples = [each for each in labelled("eval") if each.word in readings()]

    def share(read, symbols_of):
        right = [has_its_reading(each, read(normalise(each.sentence)), symbols_of) for each in examples]
        return sum(right) / len(right)

    if family == "vits":
        ours = share(lambda text: " ".join(espeak.read(text)), lambda _, reading: reading.american)
    else:
        ours = share(front_end("en-us"), lambda word, reading: english._homograph(word, reading, "en-us"))
    alone = share(lambda text: " ".join(espeak.prose(text)), lambda _, reading: reading.american)
    print(f"{family}: {ours:.1%} of {len(examples)} ({alone:.1%})")
    assert len(examples) > 1600 and ours > 0.93


def test_kokoro_is_fed_what_misaki_would_feed_it():
    """VOXKILN_TEST_MISAKI names a Python that has misaki[en] and spaCy's en_core_web_sm, which is not on PyPI."""
    python = os.environ.get("VOXKILN_TEST_MISAKI") or unavailable("set VOXKILN_TEST_MISAKI to a Python with misaki[en]")
    # misaki reads numbers by rules of its own, so sentences with digits are left out.
    texts = [each.sentence for each in (*labelled("train")[::3], *everyday()) if not re.search(r"\d", each.sentence)]
    result = subprocess.run([python, "-c", MISAKI], input=json.dumps(texts), capture_output=True, text=True, check=True)
    theirs = [symbols.split() for symbols in json.loads(result.stdout)]

    def differing(read):
        pairs = (
            SequenceMatcher(None, read(text).split(), words, False) for text, words in zip(texts, theirs, strict=True)
        )
        changes = (change for pair in pairs for change in pair.get_opcodes() if change[0] != "equal")
        return sum(max(b - a, d - c) for _, a, b, c, d in changes) / sum(map(len, theirs))

    ours = differing(front_end("en-us"))
    print(
        f"{len(texts)} sentences: {ours:.1%} of words differ, and {differing(plain_front_end('en-us')):.1%} of eSpeak's"
    )
    assert ours < 0.03
