import numpy as np

from tests.support.vits import tones
from voxkiln.eval.scorers.listening import MOST_TOKENS, RATE, pieces, token_limit, without_faint_tail


def test_faint_noise_after_the_speech_is_cut_and_a_soft_ending_is_not():
    speech, hiss = tones(0, 2, RATE), np.random.default_rng(0).normal(0, 0.003, 5 * RATE).astype(np.float32)
    assert 2.2 < len(without_faint_tail(np.concatenate([speech, hiss]))) / RATE < 2.4
    for kept in (speech, np.concatenate([speech, hiss[: RATE // 2]]), np.concatenate([speech, speech / 4])):
        assert len(without_faint_tail(kept)) == len(kept)


def test_a_script_that_is_spelled_in_bytes_is_cut_in_its_pauses_and_gets_room():
    phrase = np.concatenate([tones(0, 4.5, RATE), np.zeros(RATE // 2, np.float32)])
    audio = np.tile(phrase, 3)
    assert len(list(pieces(audio, "de"))) == 1
    cut = list(pieces(audio, "ml"))
    assert sum(map(len, cut)) == len(audio) and not any(piece[-1] for piece in cut) and len(cut) == 3
    assert token_limit(phrase, "de") < token_limit(phrase, "ka") < MOST_TOKENS
