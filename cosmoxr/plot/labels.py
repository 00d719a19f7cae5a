"""The words and symbols on figures."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from cosmoxr.cosmology.symbols import symbol
from cosmoxr.plot.description import Axis

_LAWS = {
    **{"lcdm": "ΛCDM", "wcdm": "wCDM", "w0wacdm": "w₀wₐCDM"},
    **{"linear": "linear w", "log": "logarithmic w", "pede": "pEDE", "gede": "gEDE"},
}
#: Where each parameter makes dark energy a cosmological constant, or space flat.
STANDARD = {"w0": -1.0, "wa": 0.0, "Omega_k": 0.0, "Delta": 0.0}


def model_name(label: str) -> str:
    """Return a built-in model's name as papers write it. Any other stays as it is."""
    law = label.removeprefix("flat_")
    return f"{'curved' if law == label else 'flat'} {_LAWS[law]}" if law in _LAWS else label


def parameter_axis(name: str, before: str = "", *, unit: bool = True, **options: Any) -> Axis:
    """Return an axis with a parameter's symbol and unit, after some plain words."""
    text, tex, units = symbol(name)
    after = f" [{units}]" if unit and units else ""
    escaped = before.replace("$", r"\$")
    return Axis(f"{before}{text}{after}", f"{escaped}${tex}${after}", **options)


def redshift_axis(**options: Any) -> Axis:
    """Return an axis of redshift."""
    return parameter_axis("z", "redshift ", **options)


def replacer(labels: Mapping[str, str]) -> Callable[[str], str]:
    """Return a function that replaces whole labels in a text."""
    shown = {model_name(old): new for old, new in labels.items()}
    choices = "|".join(map(re.escape, sorted(shown, key=len, reverse=True))) or "(?!)"
    return lambda text: re.sub(rf"(?<![\w+-])({choices})(?![\w+-])", lambda found: shown[found[0]], text)
