"""Other programs read a VITS voice's name, pace and words from its own files, so those follow the manifest."""

from typing import Any

from voxkiln.export.finalising import Finaliser, Inherited
from voxkiln.export.native import write_layer_plan
from voxkiln.export.page.description import language_fields, nearest_symbols
from voxkiln.export.vits.naming import RECORDINGS, model_file, with_release
from voxkiln.export.vits.sherpa import WORD_LIST, add_own_words
from voxkiln.runtime import Speaker
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines import is_split
from voxkiln.runtime.engines.vits.engine import FASTEST, ROUNDED_SHARE
from voxkiln.runtime.engines.vits.layout import CONFIG, MODEL, SHERPA_LEXICON, config_file
from voxkiln.runtime.engines.vits.reader import LONGEST_SENTENCE, VitsReader
from voxkiln.runtime.engines.vits.voice import Voice, read_voice
from voxkiln.runtime.native.layer_plan import LAYER_PLAN, LayerPlan
from voxkiln.runtime.storage import read_json, sha256, write_json
from voxkiln.runtime.text.kokoro import EXTRAS
from voxkiln.runtime.text.language_codes import without_region
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.text.phonemizers import Espeak
from voxkiln.runtime.text.piper_spelling import RESPELLINGS


class InheritedVoice(Inherited):
    voice: Voice
    # Piper's word for the size of the model.
    quality: str


class VitsFinaliser(Finaliser):
    def update_own_files(self, bundle: Bundle, lexicon: Lexicon | None) -> Bundle:
        source, manifest, out = InheritedVoice.model_validate(self.inherited), bundle.manifest, bundle.folder
        voice = with_release(source.voice, manifest.release, source.quality).model_copy(
            update={"speed": manifest.speed}
        )
        name = MODEL if is_split(bundle) else model_file(manifest.release, voice, source.quality)
        sizes, details, version = read_json(out / CONFIG), dict(manifest.details), manifest.format_version
        (out / CONFIG).unlink()
        content = voice.as_piper_json(
            embedding_rows=sizes["num_symbols"], speaker_count=sizes["num_speakers"], hop_length=sizes["hop_length"]
        )
        write_json(out / f"{name}.json", content)
        if name != MODEL:
            (out / MODEL).rename(out / name)
            details["model_file"], version = name, max(version, 2)
            if LAYER_PLAN in manifest.files:
                plan = LayerPlan.model_validate(read_json(out / LAYER_PLAN) | {"model": name})
                details["side_files"] = details["side_files"] | write_layer_plan(plan, out)
        if lexicon and SHERPA_LEXICON in manifest.files:
            add_own_words(voice, lexicon, out)
            details["side_files"] = details["side_files"] | {SHERPA_LEXICON: sha256(out / SHERPA_LEXICON)}
        licences = sorted(manifest.licences, key=lambda licence: licence not in (RECORDINGS, WORD_LIST))
        return bundle.resealed(details=details, format_version=version, licences=licences)

    def page_fields(self, speaker: Speaker) -> dict[str, Any]:
        voice = read_voice(speaker.bundle.file(config_file(speaker.bundle)))
        front_end = VitsReader(voice).front_end
        if isinstance(front_end, Espeak) and without_region(voice.language) not in (*EXTRAS, "cmn"):
            respelling = RESPELLINGS.get(front_end.language, ())
            language = language_fields(speaker, voice.language, front_end.language, respelling, ())
        else:
            language = {"absent": f"Its text has to go through {voice.phonemizer} in Python."}
        trained = voice.trained
        return {
            "voices": [
                {"id": name, "language": voice.language, "speaker": voice.speakers.get(name)} for name in speaker.voices
            ],
            "languages": {voice.language: language},
            "symbols": voice.symbols,
            "nearest": nearest_symbols(trained, front_end.modifiers),
            "longest": LONGEST_SENTENCE,
            "scales": [voice.noise_scale, voice.length_scale, voice.noise_w],
            "fastest": [FASTEST, FASTEST],
            "roundedShare": ROUNDED_SHARE,
        }
