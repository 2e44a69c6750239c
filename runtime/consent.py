"""Which of a user's classes may be imported.

Importing a name runs code, and names also arrive in strangers' voices, manifests and experiments. So a class is loaded
only if the environment lists it or an installed package registers it. No file can grant that.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Literal

from voxkiln.runtime.errors import InputError, SetupError, first_line

Role = Literal["phonemizer", "logger", "callback"]


def require_allowed(role: Role, target: str) -> None:
    if not all(part.isidentifier() for part in target.split(".")):
        raise InputError(f"{role}={target!r} is not a class name such as my_package.My{role.title()}.")
    variable = f"VOXKILN_{role.upper()}S"
    listed = os.environ.get(variable, "").replace(",", " ").split()
    registered = [entry.value for entry in metadata.entry_points(group=f"voxkiln.{role}s")]
    if target not in (name.replace(":", ".") for name in (*listed, *registered)):
        raise SetupError(
            f"The {role} {target} is Python code, which voxkiln does not run unasked.\n"
            f"If you know and trust that class, set {variable}={','.join([*listed, target])}"
        )


@contextmanager
def loading(role: Role, target: str) -> Iterator[None]:
    """Wraps importing and constructing the class: checks consent first, and explains any failure."""
    require_allowed(role, target)
    try:
        yield
    except Exception as error:  # The user's code may raise anything.
        cure = " Install its package, or add its folder to PYTHONPATH." if isinstance(error, ImportError) else ""
        raise SetupError(f"The {role} {target} cannot be loaded ({first_line(error)}).{cure}") from error
