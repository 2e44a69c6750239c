"""Checks that every bundle gets, on its files alone."""

from collections.abc import Iterator

from voxkiln.runtime.audio.samples import fault_in
from voxkiln.runtime.bundle.manifest import COMPILING, LEXICON, MANIFEST, Bundle
from voxkiln.runtime.bundle.side_files import side_files
from voxkiln.runtime.engines import descriptor_of, family_of
from voxkiln.runtime.errors import VoxkilnError
from voxkiln.runtime.storage import digest, sha256
from voxkiln.runtime.text.lexicon import Lexicon
from voxkiln.runtime.verification.checks import Check
from voxkiln.runtime.verification.consistency import asked_for, disagreements
from voxkiln.runtime.verification.tolerances import REDUCTION

AUDIBLE = "audible"
# These files are for people to read. No program that speaks opens them.
_NOTES = ("LICENSE", "LICENCE", "licenses/", "NOTICE", "MODEL_CARD", COMPILING)


def hashes_check(bundle: Bundle) -> Check:
    summary = f"{len(bundle.manifest.files)} files match the manifest"
    return Check.without_faults("hashes", None, _changed_files(bundle), summary)


def contents_check(bundle: Bundle) -> Check:
    """Require exactly the expected files. A missing probe would fail nothing, and an extra file is never checked."""
    verifier, listed = family_of(bundle).verifier(bundle), bundle.manifest.files
    required = {*verifier.required_files(), *side_files(bundle), *([LEXICON] if bundle.manifest.lexicon else [])}
    if required <= listed.keys():
        required |= set(descriptor_of(bundle).required_files(bundle, device_files(bundle)))
    faults = [
        *(f"{name} is missing" for name in sorted(required - listed.keys())),
        *(
            f"{name} is not what its exporter wrote"
            for name, expected in side_files(bundle).items()
            if name in listed and listed[name].sha256 != expected
        ),
        *(f"no check covers {name}" for name in listed if name not in required and not name.startswith(_NOTES)),
    ]
    return Check.without_faults("contents", None, faults, "it has every file and probe of its format, and no other")


def device_files(bundle: Bundle) -> list[str]:
    return [spec.file for spec in family_of(bundle).graph_specs(bundle) if spec.role == "device"]


def recipe_check(bundle: Bundle) -> Check:
    manifest = bundle.manifest
    facts = {"format": {MANIFEST: manifest.format, **asked_for(bundle, "format")}}
    facts["precision"] = {MANIFEST: manifest.precision, **descriptor_of(bundle).expected_precision(bundle)}
    if REDUCTION in manifest.details:
        facts["budget"] = {MANIFEST: manifest.details[REDUCTION]["budget_db"], **asked_for(bundle, "budget")}
    keys = manifest.recipe.get("keys") or {}
    facts["speed"] = {MANIFEST: manifest.speed, "the recipe": keys.get("speed", 1.0 if keys else manifest.speed)}
    stored = Lexicon.read(bundle.file(LEXICON)) if manifest.lexicon else None
    facts["the lexicon"] = {MANIFEST: manifest.lexicon, LEXICON: None if stored is None else digest(stored.as_text())}
    return Check.without_faults("recipe", None, disagreements(facts), "it is what its build was asked for")


def audible_check(bundle: Bundle) -> Check:
    """Silence equals silence, so a faithful export of a dead model passes every other check."""
    try:
        speech = family_of(bundle).verifier(bundle).probed_speech()
    except VoxkilnError as error:
        return Check(AUDIBLE, None, "failed", reason=str(error))
    faults = (f"{fault} for probe {name}" for name, audio in speech.items() if (fault := fault_in(audio)))
    return Check.without_faults(AUDIBLE, None, faults, "the speech that the probes are held to is not silent")


def _changed_files(bundle: Bundle) -> Iterator[str]:
    for name, record in bundle.manifest.files.items():
        if not (bundle.folder / name).is_file():
            yield f"{name} is missing"
        elif sha256(bundle.folder / name) != record.sha256:
            yield f"{name} has changed"
