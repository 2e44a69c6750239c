"""A fact that is stated in several places, the source among them, has to be the same in each."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from voxkiln.runtime.bundle.manifest import MANIFEST, Bundle
from voxkiln.runtime.bundle.probes import is_of_first_release
from voxkiln.runtime.errors import damaged

SOURCE = "the source"
# By the place that states it. None is a fact that is absent there.
StatedValues = Mapping[str, Any]


def disagreements(facts: Mapping[str, StatedValues]) -> Iterator[str]:
    for fact, copies in facts.items():
        (place, value), *others = copies.items()
        for other_place, other in others:
            if value != other:
                inner, here, there = _first_difference(value, other)
                yield f"{fact}{inner} is {_shown(here)} in {place}, but {_shown(there)} in {other_place}"


def source_facts(bundle: Bundle) -> dict[str, Any]:
    """Empty for a bundle of the first release, and for no other."""
    if not bundle.manifest.source_facts and not is_of_first_release(bundle):
        raise damaged(bundle.folder / MANIFEST, "it lacks source_facts")
    return bundle.manifest.source_facts or {}


def with_source(facts: Mapping[str, StatedValues], said: Mapping[str, Any]) -> dict[str, StatedValues]:
    """Where the source's word was recorded, it has one on every fact."""
    return {fact: {SOURCE: said.get(fact), **copies} if said else copies for fact, copies in facts.items()}


def source_hashes(bundle: Bundle) -> dict[str, str]:
    """Of the files that the fetch stage gathered, taken before any exporter saw them."""
    return dict(bundle.manifest.source.get("files", {}))


def not_the_sources(bundle: Bundle, copied: Iterable[str]) -> Iterator[str]:
    hashes, files = source_hashes(bundle), bundle.manifest.files
    return (f"{name} is not the source's file" for name in copied if files[name].sha256 != hashes.get(name))


def asked_for(bundle: Bundle, option: str) -> StatedValues:
    """The value that its build gave an option, if it gave one."""
    values = [options.get(option) for options in bundle.manifest.recipe.get("stages", {}).values()]
    return next(({"the recipe": value} for value in reversed(values) if value is not None), {})


def _first_difference(left: Any, right: Any) -> tuple[str, Any, Any]:
    if not (isinstance(left, Mapping) and isinstance(right, Mapping)):
        return "", left, right
    key = next(key for key in {**left, **right} if key not in left or key not in right or left[key] != right[key])
    inner, *values = _first_difference(left.get(key), right.get(key))
    return f"[{key!r}]{inner}", values[0], values[1]


def _shown(value: Any) -> str:
    return "absent" if value is None else reprlib.repr(value)
