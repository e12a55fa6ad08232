"""The errors that users can cause, and can mend."""

from collections.abc import Collection


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; commands print it and exit 2."""


class InvalidReadingError(ValueError):
    """One reading cannot be used. It costs its sensor that tick and nothing more."""


def check_known(what: str, name: object, known: Collection[str], where: str = "") -> None:
    """Refuse a name that is not among `known`, listing those that are."""
    if name not in known:
        choices = f"Choose from: {', '.join(known)}." if known else "There are none."
        raise InputError(f"No {what} {name!r}{where and ' in ' + where}. {choices}")
