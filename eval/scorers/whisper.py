"""Whisper, through transformers."""

import logging
import os
import threading
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from voxkiln.eval.devices import torch_device
from voxkiln.eval.options import WHISPER_SIZES
from voxkiln.eval.scorers.listening import RATE, pieces, token_limit, without_faint_tail
from voxkiln.eval.text.languages import base_language
from voxkiln.runtime import Speech, hub
from voxkiln.runtime.audio.samples import Audio, resample
from voxkiln.runtime.errors import InputError, first_line
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.options import DeviceChoice
from voxkiln.runtime.storage import digest, read_json, sha256

WINDOW_SECONDS = 30


class Whisper:
    def __init__(self, model: str | Path, device: DeviceChoice = "auto") -> None:
        self.name, self._folder = _locate(model)
        self._device_choice = device
        self._loading = threading.Lock()
        # OpenAI's models load lazily, since cached scores need none. Any other model may be broken, so load it now.
        if model not in WHISPER_SIZES:
            _ = self._loaded

    @cached_property
    def description(self) -> str:
        return f"{self.name}, transformers {metadata.version('transformers')}, fp32 on {self._device}"

    def knows(self, language: str) -> bool:
        file = self._folder / "generation_config.json"
        known = (read_json(file).get("lang_to_id") if file.is_file() else None) or ["<|en|>"]
        return f"<|{base_language(language)}|>" in known

    @cached_property
    def _device(self) -> str:
        return torch_device(self._device_choice, "eval.device")

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        """The processor and the model."""
        import torch
        import transformers

        transformers.logging.set_verbosity(logging.ERROR)
        transformers.logging.disable_progress_bar()
        try:
            processor = transformers.WhisperProcessor.from_pretrained(self._folder)
            kind: Any = transformers.WhisperForConditionalGeneration
            model, loaded = kind.from_pretrained(
                self._folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
            )
        except Exception as error:  # Each file has its own library, with its own errors.
            raise InputError(f"{self._folder} is not a usable Whisper model ({first_line(error)}).") from error
        if missing := sorted(loaded["missing_keys"]):
            raise InputError(f"{self._folder} lacks the tensor {missing[0]}. Download the model again.")
        if self._device == "cpu":
            from voxkiln.eval.scorers.cpu_kernels import speed_up

            speed_up(model)
        return processor, model.to(self._device).eval().requires_grad_(False)

    def transcribe(self, speech: Speech, language: str | None) -> str:
        """With no language, Whisper detects it."""
        return self._transcribe(speech, language, [])

    def transcribe_with_chances(self, speech: Speech, language: str | None) -> tuple[str, list[tuple[str, float]]]:
        """The transcript, and each of its tokens with the probability that Whisper gave it."""
        chosen: list[tuple[int, float]] = []

        def watch(_tokens: Any, scores: Any) -> Any:
            chance, token = scores[0].softmax(-1).max(-1)
            chosen.append((int(token), float(chance)))
            return scores

        text, decode = self._transcribe(speech, language, [watch]), self._loaded[0].tokenizer.decode
        return text, [(decode([token], skip_special_tokens=True), chance) for token, chance in chosen]

    def _transcribe(self, speech: Speech, language: str | None, watchers: list[Any]) -> str:
        code, audio = language and base_language(language), resample(speech.samples, speech.sample_rate, RATE)
        return " ".join(self._words_in(piece, code, watchers) for piece in pieces(without_faint_tail(audio), code))

    def _words_in(self, audio: Audio, code: str | None, watchers: list[Any]) -> str:
        with self._loading:
            processor, model = self._loaded
        # By default the processor silently cuts a clip off at one window.
        long = len(audio) > WINDOW_SECONDS * RATE
        whole = {"truncation": False, "padding": "longest"} if long else {}
        features = processor(audio, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True, **whole)
        multilingual = getattr(model.generation_config, "is_multilingual", False)
        tokens = model.generate(
            **features.to(self._device),
            **({"language": code, "task": "transcribe"} if multilingual else {}),
            return_timestamps=long,
            num_beams=1,
            logits_processor=watchers or None,
            max_new_tokens=token_limit(audio, code),
        )
        return str(processor.batch_decode(tokens, skip_special_tokens=True)[0]).strip()


def transcribe_reference(speech: Speech, language: str | None) -> str:
    """The `voxkiln.transcribers` entry point: what is said in a recording whose voice is to be cloned."""
    require_extra("eval", "Transcribing a reference")
    model = os.environ.get("VOXKILN_WHISPER", "small")
    return Whisper(Path(model) if Path(model).is_dir() else model).transcribe(speech, language)


def _locate(model: str | Path) -> tuple[str, Path]:
    if isinstance(model, Path):
        weights = sorted(model.glob("*.safetensors"))
        if not weights:
            raise InputError(f"{model} has no .safetensors file, so it is not a Whisper model for transformers.")
        return f"{model.name}@{digest([sha256(file) for file in weights])[:8]}", model
    size = model.removeprefix("whisper-")
    repo = f"openai/whisper-{size}" if size in WHISPER_SIZES else model
    cure = "Check the name and the connection, or set eval.whisper= to a local folder, or to null to skip recognition."
    snapshot = hub.download_matching(
        repo, ["*.json", "merges.txt", "model.safetensors", "model-*-of-*.safetensors"], cure=cure
    )
    return f"{repo}@{snapshot.revision[:8]}", snapshot.folder
