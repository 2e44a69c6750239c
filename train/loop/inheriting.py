"""The lexicon and the pace that a run takes over, from its earlier rounds or else from its base."""

from pathlib import Path

from voxkiln.runtime.bundle.speaking import Speaking
from voxkiln.runtime.console import note
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.text.language_codes import normal_code, without_region
from voxkiln.train.importing.earlier_bundle import bundle_made_from, source_speaking
from voxkiln.train.importing.files import SourceFiles
from voxkiln.train.loop.checkpoints import Checkpoints
from voxkiln.train.options import InheritOptions, RunSettings


def inherit(options: InheritOptions, out: Path, base: Path | None = None) -> None:
    """The stage that passes an inherited lexicon to `prepare`, which reads the transcripts with it."""
    speaking = inherited_speaking(options, base, options.language)
    speaking.tell_what_is_kept(options.lexicon, options.speed)
    if options.lexicon is None:
        speaking.write_lexicon(out)


def inherited_speaking(options: RunSettings, base: Path | None, language: str) -> Speaking:
    checkpoints = Checkpoints(options.checkpoints.expanduser())
    if not options.restart and (summary := checkpoints.summary(checkpoints.latest)):
        if summary.record.speaking:
            return summary.record.speaking
        # A run of an earlier release kept its lexicon and speed only in its bundle.
        bundle = bundle_made_from(checkpoints.latest)
        return Speaking.of(bundle) if bundle else Speaking()
    return _of_base(SourceFiles(base), language) if base else Speaking()


def _of_base(files: SourceFiles, language: str) -> Speaking:
    if files.is_onnx:
        voice, record = read_voice(files.voice_json.resolve()), None
    else:
        # Only a checkpoint needs torch.
        from voxkiln.train.importing.source import read_source_record, read_source_voice

        voice, record = read_source_voice(files.folder), read_source_record(files.folder)
    speaking = source_speaking(files, record)
    if speaking.lexicon and without_region(voice.language) != without_region(normal_code(language)):
        note(f"  the base's lexicon is for {voice.language}, so it is left out")
        return Speaking(speed=speaking.speed)
    return speaking
