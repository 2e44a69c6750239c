"""What each install extra needs, read from the package's own metadata."""

from contextlib import suppress
from functools import cache
from importlib import metadata

from voxkiln.runtime.errors import SetupError


@cache
def _libraries(extra: str) -> frozenset[str]:
    # It is slow to import, and speaking does not need it.
    from packaging.requirements import Requirement

    names: set[str] = set()
    for requirement in map(Requirement, metadata.requires("voxkiln") or []):
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            continue
        if requirement.name == "voxkiln":
            names.update(*map(_libraries, requirement.extras))
        else:
            names.add(requirement.name)
    return frozenset(names)


@cache
def _version(name: str) -> str:
    """Each stage of a plan asks for dozens of versions. An absence raises, so it is not remembered."""
    return metadata.version(name)


def _installed(library: str) -> str | None:
    # The GPU build of ONNX Runtime replaces the plain one under another name.
    for name in (library, f"{library}-gpu"):
        with suppress(metadata.PackageNotFoundError):
            return _version(name)
    return None


def installed_versions(extra: str) -> dict[str, str]:
    """The versions of the installed libraries that `extra` needs. An empty `extra` means the plain install."""
    versions = {library: _installed(library) for library in sorted({"voxkiln", *_libraries(extra)})}
    return {library: version for library, version in versions.items() if version}


def require_extra(extra: str, purpose: str) -> dict[str, str]:
    """The versions of all the libraries that `extra` needs. Raises SetupError, naming the extra, if one is missing."""
    versions = installed_versions(extra)
    if missing := sorted(_libraries(extra) - versions.keys()):
        wanted = f"voxkiln[{extra}]" if extra else "voxkiln"
        raise SetupError(f"{purpose} needs {missing[0]}, which is not installed: pip install '{wanted}'")
    return versions
