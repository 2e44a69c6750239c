"""A published voice: its word times against an aligner, its loudness, and its speech through Wyoming's own client."""

import asyncio

import numpy as np
import pyloudnorm
import pytest
from wyoming.client import AsyncTcpClient
from wyoming.tts import SynthesizeChunk, SynthesizeStart, SynthesizeStop

from tests.support.aligner import start_errors
from tests.support.serve import serving
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.text.accuracy import word_errors
from voxkiln.runtime import Speech, load
from voxkiln.runtime.serve.models import Listing, opened

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def sentences(shared_data):
    return (shared_data / "sentences/en.txt").read_text().splitlines()[:4]


def test_words_start_where_an_aligner_hears_them(ljspeech_voice, sentences):
    with load(ljspeech_voice) as speaker:
        errors = np.abs(start_errors(speaker, sentences))
    assert np.median(errors) < 0.06 and np.mean(errors < 0.15) >= 0.95


def test_it_speaks_at_the_default_loudness_without_clipping(ljspeech_voice, sentences):
    with load(ljspeech_voice) as speaker:
        speech = speaker.speak(" ".join(sentences), seed=0)
    assert pyloudnorm.Meter(speech.sample_rate).integrated_loudness(speech.samples) == pytest.approx(-19, abs=1.5)
    assert np.abs(speech.samples).max() < 0.9


def test_wyomings_client_is_heard_word_for_word(ljspeech_voice):
    text = "The bread costs $12.50 today. Please take it home."

    async def converse(address):
        async with AsyncTcpClient(*address) as client:
            chunks = (SynthesizeChunk(text[start : start + 3]) for start in range(0, len(text), 3))
            for message in (SynthesizeStart(), *chunks, SynthesizeStop()):
                await client.write_event(message.event())
            audio = b""
            while (event := await client.read_event()).type != "synthesize-stopped":
                audio += event.payload or b""
            return Speech(np.frombuffer(audio, "<i2").astype(np.float32) / 32768, 22050)

    with opened([Listing("lj", ljspeech_voice)], {}, 1) as models, serving(models) as server:
        speech = asyncio.run(converse(server.wyoming))
    assert word_errors(text, Whisper("base", "cpu").transcribe(speech, "en"), "en").edits == 0
