"""Extract one speaker from a multi-speaker voice, by folding the speaker's conditioning into the biases."""

from dataclasses import replace

from voxkiln.runtime.engines.vits.voice import Voice
from voxkiln.runtime.errors import unknown
from voxkiln.train.importing.pretrained import Pretrained
from voxkiln.train.vits.generator import SPEAKER_WEIGHTS

_FED = {"dec.cond": "dec.conv_pre", "dp.cond": "dp.pre", "cond": "text"}


def without_speakers(voice: Voice, name: str) -> Voice:
    if name not in voice.speakers:
        raise unknown("speaker for base_speaker=", name, voice.speakers)
    return voice.model_copy(update={"speakers": {}, "default_speaker": 0})


def one_speaker(source: Pretrained, name: str) -> Pretrained:
    voice, weights = without_speakers(source.voice, name), source.generator
    embedding = weights["emb_g.weight"][source.voice.speakers[name]]
    kept = {key: tensor for key, tensor in weights.items() if not SPEAKER_WEIGHTS.search(key)}
    for layer in {key.rpartition(".")[0] for key in weights.keys() - kept.keys()} - {"emb_g"}:
        offset = weights[f"{layer}.weight"][:, :, 0] @ embedding + weights[f"{layer}.bias"]
        if layer in _FED:
            kept[f"{_FED[layer]}.bias"] = kept[f"{_FED[layer]}.bias"] + offset
            continue
        for index, part in enumerate(offset.split(2 * source.size.hidden_channels)):
            bias = f"{layer.removesuffix('cond_layer')}in_layers.{index}.bias"
            kept[bias] = kept[bias] + part
    return replace(source, size=source.size.model_copy(update={"speakers": 1}), voice=voice, generator=kept)
