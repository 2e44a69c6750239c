"""Record what the source model says for one sentence in each language, and a longer American sentence."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from voxkiln.runtime.audio.samples import fault_in
from voxkiln.runtime.bundle.probes import Probe, Tensors
from voxkiln.runtime.engines.kokoro.package import Styles, graph_inputs
from voxkiln.runtime.engines.kokoro.pieces import symbol_ids
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.kokoro import plain_front_end
from voxkiln.runtime.text.kokoro.languages import defaults_first, language_of, languages_of
from voxkiln.runtime.verification.durations import DURATIONS, PREDICTED

# A language model wrote these sentences.
SENTENCES = {
    "en-us": ("The kettle is almost ready.", "When the rain finally stopped, we walked down to the harbor."),
    "en-gb": ("Shall we take the early train?",),
    "es": ("La cena ya está en la mesa.",),
    "fr-fr": ("Le train arrive dans une heure.",),
    "hi": ("आज मौसम बहुत अच्छा है।",),
    "it": ("La cena è quasi pronta.",),
    "ja": ("今日はいい天気ですね。",),
    "pt-br": ("O jantar está quase pronto.",),
    "zh": ("今天的天气很好。",),
}


def record_probes(
    run: Callable[[Tensors], Tensors], vocabulary: Mapping[str, int], voices: Mapping[str, Styles]
) -> Iterator[Probe]:
    for language in languages_of(voices):
        voice = next(name for name in defaults_first(voices) if language_of(name) == language)
        for suffix, text in zip(("", "-long"), SENTENCES[language], strict=False):
            yield record_probe(f"{language}{suffix}", text, voice, voices[voice], vocabulary, run)


def record_probe(
    name: str, text: str, voice: str, styles: Styles, vocabulary: Mapping[str, int], run: Callable[[Tensors], Tensors]
) -> Probe:
    ids = symbol_ids(plain_front_end(language_of(voice))(text), vocabulary)
    outputs = run(graph_inputs(ids, styles))
    waveform = outputs["waveform"].reshape(-1)
    if fault := fault_in(waveform):
        raise InputError(f"The source model itself does not speak with {voice}: {fault}. Check its weights.")
    inputs = {"text": np.array(text), "voice": np.array(voice), "ids": np.array(ids, np.int64)}
    durations = outputs[PREDICTED].reshape(-1).clip(min=1).astype(np.int64)
    return Probe(name, inputs, {"waveform": waveform, DURATIONS: durations})
