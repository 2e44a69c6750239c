"""Write a voice's history (its name, licences and training) into a bundle, and read the history back."""

from pathlib import Path
from typing import Any

from voxkiln.runtime.bundle.history import History, Terms
from voxkiln.runtime.bundle.manifest import Bundle, Licence
from voxkiln.runtime.storage import digest
from voxkiln.runtime.text.files import decode

OWN, LICENSE = "this release", "LICENSE"


def released_fields(history: History, folder: Path) -> dict[str, Any]:
    """Write the licence files, and return the manifest's fields. Add their `licences` to the exporter's list."""
    licences, own = [], history.own_terms(OWN)
    if history.has_terms:
        licences.append(_written(own, folder))
    # An earlier release of the same voice on the same terms needs no second mention.
    others = (
        terms
        for terms in history.inherited
        if (terms.terms, terms.text) != (own.terms, own.text) or terms.covers != (history.release.name or terms.covers)
    )
    licences += (_written(terms, folder) for terms in others)
    return {
        "licences": licences,
        "release": history.release,
        "rounds": history.rounds,
        "base_model": history.base_model,
    }


def history_in(bundle: Bundle, licences: list[Licence]) -> History:
    """`licences` is the list that `released_fields` returned for this bundle."""

    def text(licence: Licence) -> str | None:
        return decode(bundle.file(licence.file).read_bytes(), licence.file) if licence.file else None

    manifest = bundle.manifest
    return History(
        release=manifest.release,
        license_text=next((text(licence) for licence in licences if licence.covers == OWN), None),
        inherited=[
            Terms(covers=each.covers, terms=each.terms, text=text(each), file=Path(each.file or LICENSE).name)
            for each in licences
            if each.covers != OWN
        ],
        rounds=manifest.rounds,
        base_model=manifest.base_model,
    )


def _written(terms: Terms, folder: Path) -> Licence:
    if terms.text is None:
        return Licence(covers=terms.covers, terms=terms.terms)
    # The file name may come from an untrusted checkpoint. A top-level LICENSE is reserved for this release's terms.
    name = "MODEL_CARD" if terms.file == "MODEL_CARD" else LICENSE
    if (folder / name).exists() or (name == LICENSE and terms.covers != OWN):
        name = f"licenses/{digest(terms.text)[:8]}/{name}"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(terms.text.encode())
    return Licence(covers=terms.covers, terms=terms.terms, file=name)
