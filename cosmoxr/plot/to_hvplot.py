"""Drawing a figure with hvPlot, for users to restyle and compose."""

from collections.abc import Callable
from typing import Any

import holoviews as hv
import hvplot
import numpy as np
import pandas as pd

from cosmoxr.plot.description import Axis, Figure, Mark, Panel, pieces

_PIXELS = 1.6
_MARKERS = {"cross": "x"}


def _as_text(text: str) -> str:
    """Keep Bokeh from taking text for TeX, which it would fetch MathJax to typeset."""
    return text.replace("$$", "$\u200b$").replace("\\[", "\\\u200b[").replace("\\(", "\\\u200b(")


def _hook(title: str, panel: Panel) -> Callable[[Any, Any], None]:
    def hook(plot: Any, _element: Any) -> None:
        if title:
            # HoloViews' own option would treat braces as format fields.
            plot.state.title = _as_text(title)
        if panel.box[0] < 60:
            # Bokeh aligns the frames of a column, and cuts off one that has left no room for labels.
            plot.state.min_border_left = 80

    return hook


def _polygons(mark: Mark, x: str, y: str) -> list[dict[str, Any]]:
    rings, polygons = pieces(mark.x, mark.y), list[dict[str, Any]]()
    turns = [np.sum((np.roll(r[:, 0], -1) - r[:, 0]) * (np.roll(r[:, 1], -1) + r[:, 1])) > 0 for r in rings]
    for ring, turn in zip(rings, turns, strict=True):
        if turn == turns[0]:
            polygons.append({x: ring[:, 0], y: ring[:, 1], "holes": [[]]})
        else:
            polygons[-1]["holes"][0].append(ring)
    return polygons


def _elements(mark: Mark, x: hv.Dimension, y: hv.Dimension, legend: bool) -> list[Any]:
    style, label = mark.style, _as_text(mark.style.label)
    dash = " ".join(str(round(2 * length)) for length in style.dash) or "solid"
    line = {"line_width": _PIXELS * mark.size, "line_dash": dash}
    if mark.kind in ("x_span", "y_span"):
        (low, high), rule, stripe = (
            (mark.x, hv.VLine, hv.VSpan) if mark.kind == "x_span" else (mark.y, hv.HLine, hv.HSpan)
        )
        if low == high:
            return [rule(low, kdims=[x, y]).opts(color=style.colour, **line)]
        look = {"fill_color": style.colour, "fill_alpha": mark.opacity, "line_alpha": 0}
        # A span has no key in a legend, so an empty area stands for it.
        key = hv.Polygons([], [x, y], label=label).opts(show_legend=legend, **look)
        return [stripe(low, high, kdims=[x, y]).opts(**look), key]
    if mark.kind == "area":
        area = hv.Polygons(_polygons(mark, x.name, y.name), [x, y], label=label)
        fill = {"fill_color": style.colour, "fill_alpha": 0 if style.hollow else mark.opacity}
        edge = {"line_color": style.colour, "line_alpha": float(mark.size > 0), **line}
        return [area.opts(show_legend=legend and bool(label), **fill, **edge)]

    table = pd.DataFrame({x.name: mark.x, y.name: mark.y, "name": list(mark.hover) or style.label})
    plot, look = hvplot.hvPlot(table), {"color": style.colour, "alpha": mark.opacity}
    if mark.kind == "line":
        drawn = plot.line(x.name, y.name, hover_cols=["name"], sort_date=False, **look).opts(**line)
    else:
        drawn = plot.scatter(x.name, y.name, hover_cols=["name"], **look).opts(
            size=_PIXELS * mark.size,
            marker=_MARKERS.get(style.marker, style.marker),
            fill_color="white" if style.hollow else style.colour,
        )
    ends = []
    if mark.x_bars is not None:
        ends.append((mark.x_bars[0], mark.y, mark.x_bars[1], mark.y))
    if mark.y_bars is not None:
        ends.append((mark.x, mark.y_bars[0], mark.x, mark.y_bars[1]))
    bars = [hv.Segments(e, [x, y, "x_end", "y_end"]).opts(line_dash=dash, **look) for e in ends]
    return [*bars, drawn.redim(**{x.name: x, y.name: y}).relabel(label).opts(show_legend=legend)]


def _overlay(panel: Panel, dimensions: dict[Axis, hv.Dimension], title: str, legend: bool) -> Any:
    x, y = dimensions[panel.x], dimensions[panel.y]
    elements = [element for mark in panel.marks for element in _elements(mark, x, y, legend)]
    options: dict[str, Any] = {
        "xaxis": "bottom" if panel.x_shown else "bare",
        "xrotation": 45 * panel.slanted,
    }
    options |= {"yaxis": "left" if panel.y_shown else "bare", "invert_yaxis": bool(panel.y.names)}
    for side, axis in panel.sides():
        options |= {f"{side}label": _as_text(axis.label), f"{side}lim": axis.limits, f"log{side}": axis.log}
        if axis.names:
            options[f"{side}ticks"] = list(enumerate(map(_as_text, axis.names)))
    return hv.Overlay(elements or [hv.Curve([], x, y)]).opts(
        frame_width=round(_PIXELS * panel.box[2]),
        frame_height=round(_PIXELS * panel.box[3]),
        title="",
        hooks=[_hook(title, panel)],
        show_legend=legend,
        legend_position="right",
        **options,
    )


def draw(figure: Figure) -> Any:
    """Return an Overlay for one panel, and a Layout for more."""
    if "bokeh" not in hv.Store.loaded_backends():
        hv.extension("bokeh", logo=False)
    axes = list(dict.fromkeys(axis for panel in figure.panels for _, axis in panel.sides()))
    dimensions: dict[Axis, hv.Dimension] = {}
    for axis in axes:
        # HoloViews links the axes that have one name, and reads some characters in a name as markup.
        name = "".join(c for c in axis.label if c.isalnum() or c in " _/[]()").strip() or "value"
        while name in {"name", *(dimension.name for dimension in dimensions.values())}:
            name += "′"
        dimensions[axis] = hv.Dimension(name)

    lefts, tops = (sorted({panel.box[index] for panel in figure.panels}) for index in (0, 1))
    cells = [hv.Empty() for _ in range(len(lefts) * len(tops))]
    keyed = max(
        figure.panels, key=lambda p: (len({m.style.label for m in p.marks} - {""}), p.box[0], -p.box[1])
    )
    for panel in figure.panels:
        title = " · ".join(filter(None, [figure.title * (panel is figure.panels[0]), panel.title]))
        cell = tops.index(panel.box[1]) * len(lefts) + lefts.index(panel.box[0])
        cells[cell] = _overlay(panel, dimensions, title, panel is keyed)
    return cells[0] if len(cells) == 1 else hv.Layout(cells).cols(len(lefts))
