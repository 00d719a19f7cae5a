"""The two kinds of error that users meet."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in data, a model, a recipe or an argument. The message names it and its remedy."""


class FitError(RuntimeError):
    """Valid input for which no trustworthy result was found."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """Return the error for a name that is not valid, with the nearest one that is."""
    choices = {choice.lower(): choice for choice in sorted(valid)}
    nearest = get_close_matches(str(name).lower(), choices, n=1)
    if nearest:
        return InputError(f"Unknown {kind} {name!r}. Did you mean {choices[nearest[0]]!r}?")
    return InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(choices.values()) or 'none'}.")
