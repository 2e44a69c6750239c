"""`check` on Debian's five Asterisk corpora, with its false alarms and misses judged by Whisper small.

An alarm is a finding or a rejection which says that a row's text is not what its recording says. Whisper hears every
such row, and a seeded sample of the accepted rows that have none. It calls a row wrong if over 20% of its characters,
and more than three, differ from what it hears. A false alarm is an alarm on a row that is not wrong, and a miss is a
sampled row that is. Whisper cannot judge the other findings, such as levels and duplicates, so they are only counted.

Whisper takes as long over one word as over 30 s, so it first hears the rows joined together. An accepted row that
seems wrong there is heard again alone, and that decides.
"""

import json
import random
from collections import Counter
from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np
import pytest

from tests.support.asterisk import LANGUAGES, installed
from voxkiln.eval.options import EvalOptions
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.text.accuracy import character_errors
from voxkiln.runtime import Speech
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.train.corpus.metadata import read_corpus
from voxkiln.train.corpus.options import MetadataOptions

pytestmark = pytest.mark.acceptance
SAMPLED, SEED = 25, 0
KINDS = {"stage direction", "no speech", "speaking rate", "misfit", "reserved symbol"}
REASONS = ("describes a sound", "cannot be aligned", "too short")
NOT_SPEECH = {"beep", "beeperr", "ascending-2tone", "descending-2tone", "confbridge-join", "tt-monkeys"}
MOST_FALSE_ALARMS, MOST_MISSES = 0.02, 0.2
RATE, JOINED_SECONDS, GAP_SECONDS = 16_000, 28, 0.6


def joined(rows):
    """Groups of rows, each with its audio."""
    group, audio = [], np.zeros(0, np.float32)
    for row in rows:
        sound = np.pad(read_audio(row.audio)[0], (0, round(GAP_SECONDS * RATE)))
        if group and len(audio) + len(sound) > JOINED_SECONDS * RATE:
            yield group, audio
            group, audio = [], audio[:0]
        group, audio = [*group, row], np.concatenate([audio, sound])
    yield group, audio


def shared_out(heard, texts):
    """The part of `heard` that lines up with each of the texts."""
    whole = " ".join(texts)
    blocks = SequenceMatcher(None, whole.lower(), heard.lower(), False).get_matching_blocks()
    starts = np.cumsum([0, *(len(text) + 1 for text in texts)])
    known = [(0, 0), *((a + n, b + n) for a, b, size in blocks for n in (0, size))]
    return [heard[a:b] for a, b in pairwise(np.interp(starts, *zip(*known, strict=True)).round().astype(int))]


@pytest.mark.parametrize("code", LANGUAGES)
def test_false_alarms_and_misses(voxkiln, code):
    (sounds, listing), language = installed(code), LANGUAGES[code]
    outcome = voxkiln("check", sounds, f"metadata.file={listing}", f"language={language}", "whisper=null", "--json")
    result, rows = json.loads(outcome.out), read_corpus(sounds, MetadataOptions(file=listing)).rows
    # Four rows name their files in other capitals.
    assert outcome.code == 0 and all(str(row.audio).lower() == f"{sounds / row.id}.g722".lower() for row in rows)
    assert sum("no sound above 8000 Hz" in note for note in result["notes"]) == 1
    alarmed = {finding["line"] for finding in result["findings"] if finding["kind"] in KINDS}
    alarmed |= {entry["line"] for entry in result["rejected"] if any(why in entry["reason"] for why in REASONS)}
    rejected = {entry["line"] for entry in result["rejected"]}
    quiet = [row for row in rows if row.line not in alarmed | rejected]
    assert not NOT_SPEECH & {row.id for row in quiet}

    scorers, normalise = Scorers(EvalOptions(whisper="small")), Normaliser(language)
    whisper, verdicts = scorers.recogniser_for(language), {"false alarm": [], "miss": []}

    def hear(audio):
        return normalise(scorers.heard(whisper, Speech(audio, RATE), language))

    def is_wrong(row, heard):
        errors = character_errors(normalise(row.text), heard, language)
        return errors.edits > max(3, 0.2 * errors.length)

    judged = [row for row in rows if row.line in alarmed] + random.Random(SEED).sample(quiet, SAMPLED)
    random.Random(SEED).shuffle(judged)
    for group, audio in joined(judged):
        for row, part in zip(group, shared_out(hear(audio), [normalise(row.text) for row in group]), strict=True):
            heard = hear(read_audio(row.audio)[0]) if is_wrong(row, part) and row.line not in rejected else part
            if (wrong := is_wrong(row, heard)) != (row.line in alarmed):
                verdicts["miss" if wrong else "false alarm"].append(f"{row.id}: {row.text!r}, heard {heard[:200]!r}")
    false_alarms, misses = map(len, verdicts.values())
    print(f"{code}: {len(result['accepted'])} accepted, {len(rejected)} rejected,", end=" ")
    print(f"{len({finding['line'] for finding in result['findings']})} doubtful", end=" ")
    print(dict(Counter(finding["kind"] for finding in result["findings"])))
    print(f"  {len(alarmed)} alarms, {false_alarms} false; {misses} misses in {SAMPLED}")
    print(*(f"  {kind}: {line}" for kind, lines in verdicts.items() for line in lines), sep="\n")
    assert false_alarms <= MOST_FALSE_ALARMS * len(rows) and misses <= MOST_MISSES * SAMPLED
