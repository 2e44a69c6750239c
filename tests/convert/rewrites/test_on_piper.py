"""The Erf and 1×K rewrites on real weights: a Piper voice, which was not written with them in mind."""

import numpy as np
import onnx
import pytest

from tests.support import ROOT
from voxkiln.convert.graphs import load, serialise
from voxkiln.convert.rewriter import Rewriter
from voxkiln.convert.rewrites.conv_2d import Conv1dAs2d
from voxkiln.convert.rewrites.tanh_erf import TanhErf
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.text.accuracy import pooled_rate, word_errors
from voxkiln.runtime import Speech, hub
from voxkiln.runtime.engines.vits.engine import graph_inputs
from voxkiln.runtime.engines.vits.noise import draw_noise, with_noise_inputs
from voxkiln.runtime.engines.vits.reader import text_ids
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.targets.cpu import Cpu

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@pytest.mark.parametrize(("whisper", "count"), [("base", 8), ("small", 20)])
@pytest.mark.acceptance
def test_word_error_rate_stays_within_a_point(whisper, count):
    folder = hub.download("rhasspy/piper-voices", [VOICE, f"{VOICE}.json"], cure="Check the connection.").folder
    voice, original = (
        read_voice(folder / f"{VOICE}.json"),
        load(with_noise_inputs(onnx.load(folder / VOICE), VOICE).SerializeToString()),
    )
    texts = (ROOT / "configs/sentences/en.txt").read_text("utf-8").splitlines()[:count]
    scales, generator = (voice.noise_scale, voice.length_scale, voice.noise_w), np.random.default_rng(0)
    sentences = [text_ids(voice, text)[0] for text in texts]
    samples = [graph_inputs(ids, scales, None) | draw_noise(generator, len(ids)) for ids in sentences]

    work = Rewriter("the Piper voice", original, samples[:2])
    # A 2-D convolution sums in another order, and this decoder magnifies rounding to about 90 dB.
    outcomes = {"Conv": work.apply(Conv1dAs2d(), smallest_snr_db=80), "Erf": work.apply(TanhErf())}
    for operator, outcome in outcomes.items():
        assert outcome.matches == sum(node.op_type == operator for node in original.graph)

    recogniser, rates = Whisper(whisper), []
    for model in (original, work.model):
        session = Cpu().open(serialise(model))
        utterances = (Speech(session.run(sample)["output"].reshape(-1), voice.sample_rate) for sample in samples)
        heard = (recogniser.transcribe(utterance, "en") for utterance in utterances)
        rates.append(pooled_rate(word_errors(text, words, "en") for text, words in zip(texts, heard, strict=True)))
    print(f"WER {rates[0]:.2%} before and {rates[1]:.2%} after; {work.outcomes}")
    assert rates[0] < 0.1
    assert abs(rates[1] - rates[0]) <= 0.01
