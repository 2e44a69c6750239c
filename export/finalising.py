"""The last stage of every export. It alone gives a bundle its release, its lexicon and its pace."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from voxkiln.export.page.description import describe_to_the_page, has_page
from voxkiln.export.release import released_fields
from voxkiln.export.speaking import FinaliseOptions
from voxkiln.runtime.bundle.history import History
from voxkiln.runtime.bundle.manifest import LEXICON, Bundle
from voxkiln.runtime.bundle.speaking import Speaking
from voxkiln.runtime.speaker import Speaker
from voxkiln.runtime.storage import digest, read_json
from voxkiln.runtime.text.lexicon import Lexicon

# A file beside a family's float graphs. It is no part of the bundle.
INHERITED = "inherited.json"
# The first format version that has a lexicon and a pace.
SPEAKING_VERSION = 3


class Inherited(BaseModel):
    """What the source already had, which holds wherever no key replaces it."""

    history: History
    speaking: Speaking = Speaking()


@dataclass(frozen=True)
class Finaliser:
    """A family extends this if its own files repeat the name, lexicon or pace, or if it has a web page."""

    # The content of the INHERITED file.
    inherited: dict[str, Any]

    @classmethod
    def run(cls, options: FinaliseOptions, out: Path, bundle: Path, graphs: Path) -> None:
        """`bundle` is the back end's result, and `graphs` is the family's, which may have an INHERITED file."""
        made = Bundle.open(bundle).linked_into(out)
        nothing = {"history": {"base_model": made.manifest.base_model}}
        finaliser = cls(read_json(graphs / INHERITED) if (graphs / INHERITED).exists() else nothing)
        earlier = Inherited.model_validate(finaliser.inherited)
        earlier.speaking.tell_what_is_kept(options.lexicon, options.speed)

        fields = released_fields(options.release.over(earlier.history), out)
        fields["licences"] += made.manifest.licences
        fields["speed"] = options.speed or earlier.speaking.speed
        file = options.lexicon or earlier.speaking.write_lexicon(out)
        if lexicon := Lexicon.read(file) if file else None:
            # Opening the voice with it refuses a phoneme that the voice lacks, and names its line.
            Speaker(made, lexicon=lexicon).close()
            (out / LEXICON).write_bytes(lexicon.as_text().encode())
            fields["lexicon"] = digest(lexicon.as_text())
        if lexicon or fields["speed"] != 1:
            fields["format_version"] = max(SPEAKING_VERSION, made.manifest.format_version)

        named = finaliser.update_own_files(made.resealed(**fields), lexicon)
        if has_page(named):
            with Speaker(named) as speaker:
                describe_to_the_page(speaker, finaliser.page_fields(speaker))

    def update_own_files(self, bundle: Bundle, lexicon: Lexicon | None) -> Bundle:
        """Bring the family's files into line with the manifest's release and pace, and with the lexicon."""
        return bundle

    def page_fields(self, speaker: Speaker) -> dict[str, Any]:
        """The voices, languages and symbols, as the family's script in the web page reads them."""
        raise NotImplementedError(f"The web page cannot speak a {speaker.bundle.label} bundle.")


def check_lexicon(options: FinaliseOptions, _: Path, bundle: Path) -> None:
    Speaker(Bundle.open(bundle), lexicon=Lexicon.read(options.lexicon) if options.lexicon else None).close()
