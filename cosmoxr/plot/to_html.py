"""Figures in a web page: their description as JSON, and a small script that draws it."""

import html
import json
from importlib.resources import files
from typing import Any

import numpy as np

from cosmoxr.plot.description import Axis, Figure, Mark
from cosmoxr.typing import FloatArray

#: Pages run only what they hold, and can fetch nothing.
POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
#: Pixels for each point.
_SCALE = 1.6


def _rounded(values: FloatArray | None, axis: Axis) -> Any:
    """Return numbers with the digits that survive a hundredfold zoom, and None for NaN."""
    if values is None:
        return None
    low, high = axis.limits or (0, 1)
    digits = 4 - int(np.floor(np.log10(low if axis.log else high - low)))
    return np.where(np.isfinite(values), np.round(values, digits), np.array(None)).tolist()


def _mark(mark: Mark, x: Axis, y: Axis) -> dict[str, Any]:
    return {
        **vars(mark),
        "style": mark.style._asdict(),
        "hover": list(mark.hover),
        **{name: _rounded(getattr(mark, name), x) for name in ("x", "x_bars")},
        **{name: _rounded(getattr(mark, name), y) for name in ("y", "y_bars")},
    }


def element(figure: Figure) -> str:
    """Return a ``<figure>`` for the script in `assets` to fill."""
    axes = list(dict.fromkeys(axis for panel in figure.panels for _, axis in panel.sides()))
    panels = [
        {
            **vars(p),
            "x": axes.index(p.x),
            "y": axes.index(p.y),
            "marks": [_mark(m, p.x, p.y) for m in p.marks],
        }
        for p in figure.panels
    ]
    legend = [{"kind": m.kind, "style": m.style._asdict(), "opacity": m.opacity} for m in figure.legend]
    described = {"size": figure.size, "axes": list(map(vars, axes)), "panels": panels, "legend": legend}
    # With no "<" in it, users' text cannot end the script element.
    data = json.dumps(described, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    notes = "".join(f"<p>{html.escape(note)}</p>" for note in figure.notes)
    return (
        f'<figure class="cosmoxr" style="width:{max(_SCALE * figure.size[0], 420):.0f}px">'
        f'<figcaption>{html.escape(figure.title)}</figcaption><script type="application/json">{data}</script>'
        f"<footer>{notes}</footer></figure>"
    )


def assets() -> str:
    """Return the style and the script that follow a page's figures."""
    style, script = (
        files(__package__).joinpath(f"figures.{end}").read_text("utf-8") for end in ("css", "js")
    )
    return f"<style>{style}</style><script>{script}</script>"


def page(figure: Figure) -> str:
    """Return a whole page that holds one figure."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f"<title>{html.escape(figure.title)}</title><body>{element(figure)}{assets()}</html>"
    )


def frame(figure: Figure) -> str:
    """Return a figure's page in a frame of its own, for a notebook."""
    width, height = (_SCALE * length for length in figure.size)
    text = 70 + 10 * len(figure.legend) + sum(18 + len(note) * 110 / max(width, 420) for note in figure.notes)
    return (
        f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(page(figure))}" '
        f'style="width:100%;height:{height + text:.0f}px;border:0;background:white"></iframe>'
    )
