"""Debian's recordings of Asterisk's prompts (CC BY-SA 3.0, and CC BY 3.0 for Italian and Russian), as installed."""

from pathlib import Path

from tests.support import unavailable

LANGUAGES = {"en": "en-us", "es": "es-419", "fr": "fr", "it": "it", "ru": "ru"}


def installed(code):
    """The folder of recordings, and the transcript file."""
    sounds = Path("/usr/share/asterisk/sounds") / code
    listing = Path(f"/usr/share/doc/asterisk-core-sounds-{code}/core-sounds-{code}.txt.gz")
    if not (listing.is_file() and (sounds / "vm-goodbye.g722").is_file()):
        unavailable(f"install asterisk-core-sounds-{code} and asterisk-core-sounds-{code}-g722")
    return sounds, listing
