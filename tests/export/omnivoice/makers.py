"""Ask the makers' omnivoice package. Runs in the peer environment: makers.py LIBRARIES QUESTIONS ANSWERS."""

import json
import sys
from pathlib import Path
from unittest import mock

sys.path.append(sys.argv[1])
# torchaudio's compiled part needs CUDA libraries. Its resampler, the only part in use, is plain torch.
sys.modules["torchaudio._extension"] = mock.MagicMock(
    _IS_TORCHAUDIO_EXT_AVAILABLE=False, fail_if_no_align=lambda function: function
)

import numpy as np  # noqa: E402
import torch  # noqa: E402
from omnivoice import OmniVoice  # noqa: E402
from omnivoice.models.omnivoice import _get_time_steps, _resolve_instruct  # noqa: E402
from omnivoice.utils.audio import remove_silence  # noqa: E402
from omnivoice.utils.lang_map import LANG_IDS  # noqa: E402
from omnivoice.utils.voice_design import _INSTRUCT_ALL_VALID  # noqa: E402
from transformers import HiggsAudioV2TokenizerModel  # noqa: E402

questions = json.loads(Path(sys.argv[2]).read_text())
folder = questions["checkpoint"]
model = OmniVoice.from_pretrained(folder)
answers = {}

faults = []
for kind, path, extra in (
    (OmniVoice, folder, {"train": True}),
    (HiggsAudioV2TokenizerModel, f"{folder}/audio_tokenizer", {}),
):
    report = kind.from_pretrained(path, output_loading_info=True, **extra)[1]
    faults += [str(key) for keys in report.values() for key in keys]
answers["loading faults"] = np.array(faults, str)

for name, request in questions["utterances"].items():
    noise = np.random.default_rng(request.pop("seed"))

    def same_noise(like, noise=noise):
        return torch.from_numpy(noise.random(tuple(like.shape), np.float32))

    with (
        mock.patch("torch.rand_like", same_noise),
        mock.patch.object(model, "_decode_and_post_process", wraps=model._decode_and_post_process) as finish,
    ):
        answers[f"audio {name}"] = model.generate(**request)[0]
    answers[f"codes {name}"] = finish.call_args.args[0].numpy()

with torch.inference_mode():
    for frames in questions["lengths"]:
        target = torch.from_numpy(np.random.default_rng(frames).integers(0, 1025, (8, frames)))
        reference = torch.from_numpy(np.random.default_rng(0).integers(0, 1024, (8, 5)))
        inputs = model._prepare_inference_inputs("Hello there.", frames, "Ah.", reference, "en")
        inputs["input_ids"][0, :, -frames:] = target
        rows = inputs["input_ids"].shape[2]
        logits = model(**inputs, attention_mask=torch.ones(1, 1, rows, rows, dtype=torch.bool)).logits
        answers[f"logits {frames}"] = logits[0, :, -frames:].numpy()
        answers[f"decoded {frames}"] = model.audio_tokenizer.decode(target[None] % 1024).audio_values[0, 0].numpy()

for index, text in enumerate(questions["texts"]):
    answers[f"ids {index}"] = model._prepare_inference_inputs(text, 0)["input_ids"][0, 0].numpy()
    answers[f"frames {index}"] = model._estimate_target_tokens(text, None, None, 1.3)
answers["weights"] = [model.duration_estimator._get_char_weight(chr(code)) for code in range(0x21000)]
answers["instruct words"] = sorted(_INSTRUCT_ALL_VALID)
answers["instructs"] = [_resolve_instruct(words, chinese) for words, chinese in questions["instructs"]]
answers["languages"] = sorted(LANG_IDS)
for steps, shift in questions["schedules"]:
    answers[f"times {steps} {shift}"] = _get_time_steps(0.0, 1.0, steps, shift).numpy()
for name, clip in np.load(questions["clips"]).items():
    answers[f"trimmed {name}"] = remove_silence(clip[None], 24000, mid_sil=200, lead_sil=100, trail_sil=200)[0]
np.savez(sys.argv[3], **answers)
