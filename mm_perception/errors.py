"""The errors that users can cause, and can mend."""

from collections.abc import Collection


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; commands print it and exit 2."""


class InvalidReadingError(ValueError):
    """One reading cannot be used. It costs its sensor that tick and nothing more."""


def lacking(what: str, error: ModuleNotFoundError, extras: str) -> InputError:
    """The error for a module that one of this package's extras brings."""
    return InputError(
        f"{what} needs {error.name}. Run `pip install 'mm_control[{extras}]'`, or `make setup` in "
        "a checkout."
    )


def check_known(what: str, name: object, known: Collection[str], where: str = "") -> None:
    """Refuse a name that is not among `known`, listing those that are."""
    if name not in known:
        choices = f"Choose from: {', '.join(known)}." if known else "There are none."
        raise InputError(f"No {what} {name!r}{where and ' in ' + where}. {choices}")
