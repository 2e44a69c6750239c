"""Language codes, in the one form that they are compared in."""


def normal_code(language: str) -> str:
    """`pt_BR` is `pt-br`."""
    return language.strip().lower().replace("_", "-")


def without_region(language: str) -> str:
    """`pt_BR` is `pt`."""
    return normal_code(language).partition("-")[0]
