"""piper-tts, kokoro-onnx and sherpa-onnx. The first two have no setting for threads, so each is handed a session."""

from collections.abc import Callable
from typing import Any


def _session(model: str, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def piper(threads: int, model: str, text: str, first_only: bool = False, **scales: Any) -> Callable[[], float]:
    import json
    from pathlib import Path

    from piper import PiperConfig, PiperVoice, SynthesisConfig

    config = PiperConfig.from_dict(json.loads(Path(f"{model}.json").read_text("utf-8")))
    voice = PiperVoice(session=_session(model, threads), config=config)

    def work() -> float:
        chunks = voice.synthesize(text, SynthesisConfig(**scales))
        spoken = [next(chunks)] if first_only else list(chunks)
        return float(sum(len(chunk.audio_float_array) for chunk in spoken) / config.sample_rate)

    return work


def kokoro(threads: int, model: str, voices: str, voice: str, phonemes: str) -> Callable[[], float]:
    from kokoro_onnx import Kokoro

    speaker = Kokoro.from_session(_session(model, threads), voices)

    def work() -> float:
        samples, sample_rate = speaker.create(phonemes, voice, is_phonemes=True, trim=False)
        return float(len(samples) / sample_rate)

    return work


def kokoro_first_audio(threads: int, model: str, voices: str, voice: str, phonemes: str) -> Callable[[], float]:
    import asyncio

    from kokoro_onnx import Kokoro

    speaker = Kokoro.from_session(_session(model, threads), voices)

    async def first() -> float:
        samples, sample_rate = await anext(speaker.create_stream(phonemes, voice, is_phonemes=True))
        return float(len(samples) / sample_rate)

    return lambda: asyncio.run(first())


def sherpa(threads: int, family: str, phonemes: str, **files: Any) -> Callable[[], float]:
    import sherpa_onnx

    model = getattr(sherpa_onnx, f"OfflineTts{family.title()}ModelConfig")(**files)
    config = sherpa_onnx.OfflineTtsModelConfig(**{family: model}, num_threads=threads)
    speaker, settings = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(config)), sherpa_onnx.GenerationConfig()
    settings.phoneme_codepoints, settings.silence_scale = [[ord(symbol) for symbol in phonemes]], 1

    def work() -> float:
        audio = speaker.generate(phonemes, settings)
        return float(len(audio.samples) / audio.sample_rate)

    return work
