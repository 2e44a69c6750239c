"""What a card and a report say about where a model came from."""

import re
from collections.abc import Iterable, Iterator

import yaml

from voxkiln.runtime import hub
from voxkiln.runtime.bundle.history import Round
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.console import counted, duration
from voxkiln.runtime.text.language_codes import without_region

# The hub refuses a card whose licence is not on its list. These are the ones that speech models have.
_KNOWN_LICENCE = re.compile(
    r"apache-2\.0|mit|bsd-[23]-clause|mpl-2\.0|a?gpl-3\.0|gpl-2\.0|lgpl-(2\.1|3\.0)|unlicense|openrail(\+\+)?|cc0-1\.0"
    r"|cc-by(-nc)?(-sa|-nd)?-4\.0|cc-by(-nc|-sa|-nc-sa|-nc-nd)?-3\.0|cc-by(-nc|-nc-sa)?-2\.0"
)
MOST_SPEAKERS_NAMED = 8


def front_matter(bundle: Bundle | None, languages: Iterable[str]) -> str:
    fields: dict[str, object] = {}
    if bundle:
        manifest, release = bundle.manifest, bundle.manifest.release
        spoken = (*languages, str((manifest.source_facts or {}).get("language", "")))
        fields["language"] = sorted({code for code in map(without_region, spoken) if re.fullmatch("[a-z]{2,3}", code)})
        if licence := (release.license or "").lower():
            fields["license"] = licence if _KNOWN_LICENCE.fullmatch(licence) else "other"
            fields["license_name"] = fields["license"] == "other" and (
                re.sub(r"[^a-z0-9.]+", "-", licence).strip("-") or "own"
            )
        places = {"base_model": manifest.base_model or manifest.source.get("repo"), "datasets": release.dataset}
        fields |= {key: [repo] for key, repo in places.items() if isinstance(repo, str) and hub.REPO_ID.fullmatch(repo)}
    stated = {key: value for key, value in fields.items() if value} | {"pipeline_tag": "text-to-speech"}
    return f"---\n{yaml.safe_dump(stated | {'tags': ['voxkiln']}, sort_keys=False, default_flow_style=None)}---\n\n"


def round_lines(bundle: Bundle | None) -> Iterator[str]:
    if bundle is None:
        return
    rounds, training = bundle.manifest.rounds, bundle.manifest.details.get("training")
    if training and not rounds:
        # A bundle of the first release records only its last round of training.
        rounds = [Round.model_validate(training | {"adapted": bool(training.get("adaptation"))})]
    for number, each in enumerate(rounds):
        start = f", from {each.base or 'scratch'}" if number == 0 else f", from {each.base}" if each.base else ""
        named = (
            ", ".join(each.speakers) if len(each.speakers) <= MOST_SPEAKERS_NAMED else f"{len(each.speakers)} speakers"
        )
        corpus = f"{counted(each.clips, 'clip')} ({duration(each.corpus_seconds)})"
        corpus += f" of {named}" * bool(named) + f" in {each.dataset}" * bool(each.dataset)
        corpus += f", on synthetic speech from {each.synthetic}" * bool(each.synthetic)
        verb = "Adapted" if each.adapted else "Trained"
        yield f"{verb} for {counted(each.steps, 'step')} on {each.device}{start}, with {corpus}"


def clone_descriptions(bundle: Bundle | None) -> Iterator[str]:
    for name, clone in (bundle.manifest.details.get("clones", {}) if bundle else {}).items():
        fitted = "style and a few of its weights were" if clone["fit"] == "full" else "style alone was"
        yield (
            f"The voice {name} is a clone of a real person's voice. Kokoro's {fitted} fitted to "
            f"{counted(clone['clips'], 'clip')} ({duration(clone['corpus_seconds'])}) of one speaker in "
            f"{clone['language']}, for {counted(clone['steps'], 'step')}. The bundle holds none of those recordings, "
            "and none of their text. Use the voice only as that person has agreed."
        )
