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
    lexicon: ExistingPath | None = None
    speed: float = Field(1.0, ge=0.25, le=4)

    @field_validator("lexicon")
    @classmethod
    def _is_a_lexicon(cls, path: Path | None) -> Path | None:
        if path:
            Lexicon.read(path)
        return path


def add_speaking(bundle: Bundle, keys: SpeakingKeys) -> Bundle:
    fields: dict[str, object] = {"speed": keys.speed}
    if keys.lexicon:
        lexicon = Lexicon.read(keys.lexicon)
        # It names the line of a phoneme that the voice lacks.
        Speaker(bundle, lexicon=lexicon).close()
        (bundle.folder / LEXICON).write_bytes(lexicon.as_text().encode())
        fields["lexicon"] = digest(lexicon.as_text())
    fields["format_version"] = max(FIRST_FORMAT_VERSION, bundle.manifest.format_version)
    return Bundle.seal(bundle.folder, bundle.manifest.model_copy(update=fields))
