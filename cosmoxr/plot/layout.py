"""Placing panels. Lengths are in points, for text of 9 points."""

from collections.abc import Sequence

from cosmoxr.plot.description import Panel

#: The width of a page of a journal, less the labels at its left.
PAGE = 450.0
#: The height of a named row.
ROW = 13.0
#: Up to so many points that have names get a row each.
MOST_ROWS = 30
_LETTER, _LABELS_BELOW, _TITLE, _GAP = 4.9, 42.0, 15.0, 5.0


def _labels_left(panel: Panel) -> float:
    if not panel.y_shown:
        return 2 * _GAP
    return 14 + _LETTER * max(map(len, panel.y.names)) if panel.y.names else 56.0


def rows_height(count: int) -> float:
    """Return the height of a panel with that many named rows."""
    return ROW * (count + 1.5)


def tile(
    stacks: Sequence[Sequence[tuple[Panel, float]]], columns: int, width: float | None = None
) -> list[Panel]:
    """Place stacks of panels, each with its height, in rows. A stack shows its x axis once, at the bottom."""
    columns = min(columns, len(stacks))
    for place in (place for place in range(len(stacks)) if place % columns):
        # Named rows need their names only once along a row of panels.
        (panel, _), (before, _) = stacks[place][0], stacks[place - 1][0]
        panel.y_shown = not panel.y.names or panel.y.names != before.y.names
    margins = [max(_labels_left(p) for s in stacks[c::columns] for p, _ in s) for c in range(columns)]
    width = width or max((PAGE - sum(margins[1:]) - 2 * _GAP * (columns - 1)) / columns, 90)
    top = _GAP
    for start in range(0, len(stacks), columns):
        row, left, bottoms = stacks[start : start + columns], 0.0, []
        top += _TITLE * any(stack[0][0].title for stack in row)
        for margin, stack in zip(margins, row, strict=False):
            left, bottom = left + margin, top
            for panel, height in stack:
                panel.box, panel.x_shown = (left, bottom, width, height), panel is stack[-1][0]
                bottom += height + _GAP
            left += width + 2 * _GAP
            bottoms.append(bottom)
        top = max(bottoms) + _LABELS_BELOW
    return [panel for stack in stacks for panel, _ in stack]
