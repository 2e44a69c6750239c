"""Speaker embeddings from CAM++ (Wang et al., 2023), as the ONNX file of its makers, 3D-Speaker, or of sherpa-onnx."""

from pathlib import Path

import numpy as np

from voxkiln.eval.options import SPEAKER_MODEL_REPO, SPEAKER_MODEL_REVISION
from voxkiln.runtime import Speech, hub
from voxkiln.runtime.audio.samples import Audio, resample
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import sha256
from voxkiln.runtime.targets.cpu import Cpu

RATE, BANDS = 16_000, 80
# The default repository holds many models. This one was trained on Mandarin and English.
FILE = "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
# A model cannot pool statistics over fewer frames than these samples give.
FEWEST_SAMPLES = RATE // 4
_CURE = f"Give a copy of {FILE} with eval.speaker_model=FILE."
# Where the makers' filter bank ends.
HIGHEST_HZ = RATE / 2


def locate(source: str | Path) -> Path:
    """`source` is an ONNX file, or a folder or a hub repository that holds one."""
    if isinstance(source, Path):
        return _only_model_in(source, source) if source.is_dir() else source
    repo, _, revision = source.partition("@")
    if repo == SPEAKER_MODEL_REPO:
        return hub.download(repo, [FILE], revision=revision or SPEAKER_MODEL_REVISION, cure=_CURE).folder / FILE
    return _only_model_in(hub.download_matching(repo, ["*.onnx"], revision=revision or None, cure=_CURE).folder, repo)


def _only_model_in(folder: Path, name: str | Path) -> Path:
    models = sorted(folder.rglob("*.onnx"))
    if len(models) != 1:
        raise InputError(f"{name} holds {len(models)} .onnx files. Set eval.speaker_model= to one file.")
    return models[0]


class CamPlusPlus:
    name = "CAM++"

    def __init__(self, file: Path) -> None:
        self._graph = Cpu().open_for_one_core(file)
        inputs, outputs = self._graph.session.get_inputs(), self._graph.session.get_outputs()
        if len(inputs) != 1 or inputs[0].shape[2:] != [BANDS] or len(outputs[0].shape) != 2:
            raise InputError(
                f"{file} is not a speaker model that takes [batch, frames, {BANDS}] filter banks.\n{_CURE}"
            )
        self._input, self._output = inputs[0].name, outputs[0].name
        self.description = f"{self.name} from {file.name}, sha256 {sha256(file)[:16]}"

    def score(self, speech: Speech) -> list[float]:
        """A unit vector."""
        audio = resample(speech.samples, speech.sample_rate, RATE)
        banks = filter_banks(np.pad(audio, (0, max(0, FEWEST_SAMPLES - len(audio)))))
        embedding = self._graph.run({self._input: (banks - banks.mean(axis=0))[None]})[self._output][0]
        return [float(value) for value in embedding / max(np.linalg.norm(embedding), 1e-12)]


def filter_banks(audio: Audio) -> Audio:
    """[frames, bands] of log power, as Kaldi computes them by default but with no dither."""
    from transformers import audio_utils

    bank = audio_utils.mel_filter_bank(
        257, BANDS, 20, HIGHEST_HZ, RATE, mel_scale="kaldi", triangularize_in_mel_space=True
    )
    banks = audio_utils.spectrogram(
        audio,
        audio_utils.window_function(400, "povey", periodic=False),
        frame_length=400,
        hop_length=160,
        fft_length=512,
        power=2,
        center=False,
        preemphasis=0.97,
        mel_filters=bank,
        mel_floor=float(np.finfo(np.float32).eps),
        log_mel="log",
        remove_dc_offset=True,
    )
    return np.asarray(banks.T, np.float32)
