"""Speak in phoonnx: `speak BUNDLE TEXT SPEAKERS JSON`, or through OpenVoiceOS: `assistant TEXT WAV`.

Runs in the peers' environment.
"""

import json
import sys
from pathlib import Path


def speak(bundle, text, speakers, out):
    from phoonnx.voice import SynthesisConfig, TTSVoice

    voice, takes = TTSVoice.load(f"{bundle}/model.onnx"), []
    for speaker in range(int(speakers)):
        settings = SynthesisConfig(speaker_id=speaker, noise_scale=0, noise_w_scale=0, normalize_audio=False)
        chunks = voice.synthesize(text, settings)
        takes.append([{"ids": chunk.phoneme_ids, "audio": chunk.audio_float_array.tolist()} for chunk in chunks])
    Path(out).write_text(json.dumps({"takes": takes, "dropped": sorted(voice.tokenizer.not_found_characters)}))


def assistant(text, wav):
    from ovos_plugin_manager.tts import OVOSTTSFactory

    OVOSTTSFactory.create().get_tts(text, wav, voice="my-voice")


{"speak": speak, "assistant": assistant}[sys.argv[1]](*sys.argv[2:])
