"""Colours that readers with any common colour blindness can tell apart, and that follow a label."""

from collections.abc import Sequence
from zlib import crc32

#: Okabe and Ito's palette without its yellow, then three of Paul Tol's muted colours.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"),
    *("#882255", "#999933", "#332288"),
)
#: For bands of outside measurements, which must not look like a result.
REFERENCE_COLOURS = ("#555555", "#ddaa33", "#882255", "#44aa99")
_DISTINCT = 7
_USUAL = {
    "data": {},
    "model": {
        **{"flat_lcdm": 0, "flat_w0wacdm": 1, "flat_wcdm": 2, "lcdm": 3, "wcdm": 4, "flat_pede": 5},
        **{"flat_gede": 6, "flat_linear": 7, "flat_log": 8, "w0wacdm": 9},
    },
    "method": {
        **{"gls": 0, "jackknife": 1, "bootstrap": 2, "mcmc": 3, "nested": 4},
        **{"parametric_bootstrap": 5, "importance": 7},
    },
}


def colours(axis: str, labels: Sequence[str], stored: bool) -> dict[str, str]:
    """Give each label of data, models or methods a colour, a different one as long as there are any.

    Built-in names have their own. Others go by their spelling, except that data in a store go by their
    place in it, which no selection changes.
    """
    by_place = stored and axis == "data"
    usual: dict[str, int] = _USUAL[axis]
    slots = {label: usual[label] for label in labels if label in usual}
    for label in (label for label in (labels if by_place else sorted(labels)) if label not in usual):
        start = 0 if by_place else crc32(label.encode()) % _DISTINCT
        wishes = [*range(start, _DISTINCT), *range(start), *range(_DISTINCT, len(PALETTE))]
        slots[label] = min(wishes, key=list(slots.values()).count)
    return {label: PALETTE[slot] for label, slot in slots.items()}
