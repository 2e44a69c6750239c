"""How a bundle of any family speaks unless told otherwise: its lexicon and its pace."""

from pathlib import Path

from pydantic import Field, field_validator

from voxkiln.runtime.bundle.manifest import LEXICON, Bundle
from voxkiln.runtime.options import ExistingPath, Options
from voxkiln.runtime.speaker import Speaker
from voxkiln.runtime.storage import digest
from voxkiln.runtime.text.lexicon import Lexicon

FIRST_FORMAT_VERSION = 3


class SpeakingKeys(Options):
    # None takes over the source's, where that is a voice that has one.
    lexicon: ExistingPath | None = None
    speed: float | None = Field(None, ge=0.25, le=4)

    @field_validator("lexicon")
    @classmethod
    def _is_a_lexicon(cls, path: Path | None) -> Path | None:
        if path:
            Lexicon.read(path)
        return path


def add_speaking(bundle: Bundle, keys: SpeakingKeys) -> Bundle:
    lexicon = Lexicon.read(keys.lexicon) if keys.lexicon else None
    if not lexicon and keys.speed in (None, 1):
        return bundle
    fields: dict[str, object] = {"speed": keys.speed or 1.0}
    if lexicon:
        # It names the line of a phoneme that the voice lacks.
        Speaker(bundle, lexicon=lexicon).close()
        (bundle.folder / LEXICON).write_bytes(lexicon.as_text().encode())
        fields["lexicon"] = digest(lexicon.as_text())
    fields["format_version"] = max(FIRST_FORMAT_VERSION, bundle.manifest.format_version)
    return Bundle.seal(bundle.folder, bundle.manifest.model_copy(update=fields))
