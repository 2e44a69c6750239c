"""A voice's history in its bundle, and the file names that follow from it."""

from voxkiln.export.release import history_in
from voxkiln.export.vits.sherpa import WORD_LIST
from voxkiln.runtime.bundle.history import History, Release
from voxkiln.runtime.bundle.manifest import Bundle, Licence
from voxkiln.runtime.engines.vits.layout import MODEL
from voxkiln.runtime.engines.vits.voice import Voice, piper_code
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.storage import leaves_its_folder
from voxkiln.train.importing.history import card_terms
from voxkiln.train.loop.record import TrainingRecord
from voxkiln.train.vits.architecture import Architecture

RECORDINGS = Licence(covers="the voice", terms="those of the recordings that it was trained on")
LOW_SAMPLE_RATE = 16_000


def binds_speech(licence: Licence) -> bool:
    """Whether a licence binds the voice's speech. Those of a page's libraries and of a word list do not."""
    return not licence.covers.startswith(("the page's ", WORD_LIST.covers))


def bundle_history(bundle: Bundle) -> History:
    """A bundle of the first release has no rounds, and names its base's card in its one licence."""
    manifest = bundle.manifest
    history = history_in(
        bundle, [each for each in manifest.licences if binds_speech(each) and each.covers != RECORDINGS.covers]
    )
    base = manifest.source.get("base") or manifest.source
    for licence in manifest.licences:
        if licence.covers == RECORDINGS.covers and licence != RECORDINGS:
            text = bundle.file(licence.file).read_bytes().decode(errors="replace") if licence.file else None
            history.inherited.append(card_terms(str(base.get("name")), text))
            history.base_model = base.get("repo")
    if not history.rounds and (training := manifest.details.get("training")):
        history.rounds = TrainingRecord.model_validate(training).whole_history().rounds
    return history


def model_file(release: Release, voice: Voice, quality: str) -> str:
    """The name that Piper would give it, such as eu_ES-kiln-medium.onnx."""
    if release.name is None:
        return MODEL
    name = f"{piper_code(voice.language).replace('-', '_')}-{release.name}-{quality}.onnx"
    if "/" in name or leaves_its_folder(name):
        raise InputError(f"The language {voice.language!r} cannot be part of a file name. Mend the voice's JSON.")
    return name


def quality_of(voice: Voice, size: Architecture) -> str:
    """Piper's word for the size."""
    if size.hidden_channels < Architecture().hidden_channels:
        return "x_low"
    is_high = size.paired_resblocks and size.decoder == "hifi-gan"
    return "high" if is_high else "low" if voice.sample_rate <= LOW_SAMPLE_RATE else "medium"


def with_release(voice: Voice, release: Release, quality: str) -> Voice:
    """Piper's own voices have their name under `dataset`, and programs that list voices show it."""
    fields = dict(voice.other_fields)
    if release.name:
        fields |= {"dataset": release.name, "audio": fields.get("audio", {}) | {"quality": quality}}
    if declared := release.model_dump(exclude_none=True):
        fields["release"] = declared
    return voice.model_copy(update={"other_fields": fields})
