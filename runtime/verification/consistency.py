"""Check that a fact has the same value in every place that states it, including the source."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.bundle.probes import is_of_first_release
from voxkiln.runtime.errors import damaged

SOURCE = "the source"
# The values of one fact, by the place that states each. None means that the fact is absent there.
StatedValues = Mapping[str, Any]


def disagreements(facts: Mapping[str, StatedValues]) -> Iterator[str]:
    for fact, copies in facts.items():
        (place, value), *others = copies.items()
        for other_place, other in others:
            if value != other:
                inner, here, there = _first_difference(value, other)
                yield f"{fact}{inner} is {_shown(here)} in {place}, but {_shown(there)} in {other_place}"


def source_facts(bundle: Bundle) -> dict[str, Any]:
    """What the source said about itself. Only a bundle of the first release has none."""
    if not bundle.manifest.source_facts and not is_of_first_release(bundle):
        raise damaged(bundle.folder / MANIFEST, "it lacks source_facts")
    return bundle.manifest.source_facts or {}


def with_source(facts: Mapping[str, StatedValues], said: Mapping[str, Any]) -> dict[str, StatedValues]:
    """Adds the source's own value to every fact, if the source's values were recorded."""
    return {fact: {SOURCE: said.get(fact), **copies} if said else copies for fact, copies in facts.items()}


def source_hashes(bundle: Bundle) -> dict[str, str]:
    """The hashes of the files that the fetch stage gathered, taken before any exporter saw them."""
    return dict(bundle.manifest.source.get("files", {}))


def not_the_sources(bundle: Bundle, copied: Iterable[str]) -> Iterator[str]:
    hashes, files = source_hashes(bundle), bundle.manifest.files
    return (f"{name} is not the source's file" for name in copied if files[name].sha256 != hashes.get(name))


def asked_for(bundle: Bundle, option: str) -> StatedValues:
    """The value that the bundle's build gave a key, or an option of one of its stages. Empty if the key was not set."""
    recipe = bundle.manifest.recipe
    values = [options.get(option) for options in (recipe.get("keys") or {}, *recipe.get("stages", {}).values())]
    return next(({"the recipe": value} for value in reversed(values) if value is not None), {})


def _first_difference(left: Any, right: Any) -> tuple[str, Any, Any]:
    if not (isinstance(left, Mapping) and isinstance(right, Mapping)):
        return "", left, right
    key = next(key for key in {**left, **right} if key not in left or key not in right or left[key] != right[key])
    inner, *values = _first_difference(left.get(key), right.get(key))
    return f"[{key!r}]{inner}", values[0], values[1]


def _shown(value: Any) -> str:
    return "absent" if value is None else reprlib.repr(value)
