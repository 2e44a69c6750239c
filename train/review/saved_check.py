"""The last check of a corpus, kept in the cache so that the studio opens without reading the corpus again."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from voxkiln.runtime.console import warn
from voxkiln.runtime.storage import CACHE_CURE, cache_folder, digest, replacing, sha256
from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.train.corpus.metadata import Corpus
from voxkiln.train.review.entries import Entry
from voxkiln.train.review.sounds import stamp_of


@dataclass(frozen=True)
class SavedCheck:
    # The `settings_digest` of the keys that the check was given.
    settings: str
    # The `content_digest` of the transcript file, from before it was read.
    transcripts: str | None
    entries: list[Entry]
    # The stamp of each entry's recording.
    stamps: list[str]
    # The lines that were rejected as the file was read, which a change to another row may mend.
    unread_lines: list[int]
    is_editable: bool
    stops: str | None

    @staticmethod
    def of(
        corpus: Corpus, entries: list[Entry], stops: str | None, keys: Mapping[str, str], transcripts: str | None
    ) -> "SavedCheck":
        stamps = [stamp_of(entry.audio) for entry in entries]
        unread = [rejection.line for rejection in corpus.rejected]
        return SavedCheck(settings_digest(keys), transcripts, entries, stamps, unread, bool(corpus.form), stops)

    def save(self, folder: Path, keys: Mapping[str, str]) -> None:
        try:
            with replacing(_file(folder, keys)) as scratch:
                scratch.write_bytes(TypeAdapter(SavedCheck).dump_json(self))
        except PydanticSerializationError:
            # JSON cannot hold a file name that is not UTF-8, for which the check has already rejected the row.
            return
        except OSError as error:
            warn(f"the check was not cached ({error}). {CACHE_CURE}")

    @staticmethod
    def load(folder: Path, keys: Mapping[str, str]) -> "SavedCheck | None":
        with suppress(OSError, ValidationError):
            return TypeAdapter(SavedCheck).validate_json(_file(folder, keys).read_bytes())
        return None


def settings_digest(keys: Mapping[str, str]) -> str:
    """A digest of the keys that can change which rows are accepted."""
    relevant = {key: value for key, value in keys.items() if not key.startswith("eval.")}
    return digest([relevant | {"language": normal_code(keys.get("language", ""))}, metadata.version("voxkiln")])


def content_digest(transcript_file: Path | None) -> str | None:
    """None for a corpus whose texts are not in one file."""
    return sha256(transcript_file) if transcript_file and transcript_file.is_file() else None


def cache_file(*identity: object) -> Path:
    return cache_folder() / "reviews" / f"{digest(identity)}.json"


def _file(folder: Path, keys: Mapping[str, str]) -> Path:
    reading = {key: value for key, value in keys.items() if key.startswith("metadata.")}
    return cache_file("check", str(folder.resolve()), reading)
