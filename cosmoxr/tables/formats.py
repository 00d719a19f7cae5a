"""Tables as text, in which users' words are never markup or a formula."""

import json
import math
import re
import shutil
import textwrap
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import pandas as pd

from cosmoxr.errors import unknown
from cosmoxr.tables.cells import Typeset, digits
from cosmoxr.tables.spelling import GAP, aligned, greek_name, plain

#: The width of a table that goes to a pipe or a file.
WIDTH = 120
_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}", "–": "--", "²": "$^2$", "³": "$^3$", "¹": "$^1$", "⁻": "$^-$"},
    **{sign: f"${sign}$" for sign in "<>|"},
    **{"±": r"$\pm$", "→": r"$\to$", "−": "$-$", "×": r"$\times$", "·": r"$\cdot$", "½": "1/2"},
    **{"≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$", "\N{COMBINING CIRCUMFLEX ACCENT}": "-hat"},
}


def render(frame: pd.DataFrame, format: str, *, width: int | None = None, encoding: str = "utf-8") -> str:
    """Return a table as text that ends with a line break.

    Parameters
    ----------
    frame : pandas.DataFrame
        Its attributes ``title`` and ``notes`` appear in the formats for people.
    format : {"table", "csv", "json", "markdown", "latex"}
        CSV and JSON keep full precision. LaTeX needs no package.
    width, encoding
        Of the terminal, for ``"table"``. Columns that do not fit continue below.
    """
    if format == "table":
        return _table(frame, width or shutil.get_terminal_size((WIDTH, 24)).columns, encoding)
    if format not in _WRITERS:
        raise unknown("format", format, ["table", *_WRITERS])
    return _WRITERS[format](frame)


def _csv(frame: pd.DataFrame) -> str:
    def inert(cell: Any) -> Any:
        # A spreadsheet would run text that starts like this. An apostrophe makes it text.
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell) else cell

    return frame.astype(object).map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n")


def _json(frame: pd.DataFrame) -> str:
    records = [
        {
            key: None if isinstance(cell, float) and not math.isfinite(cell) else cell
            for key, cell in row.items()
        }
        for row in frame.to_dict("records")
    ]
    return "[" + ",".join(f"\n{json.dumps(record)}" for record in records) + "\n]\n"


def _cells(frame: pd.DataFrame) -> list[list[str]]:
    """Return the headings, and then each row, as text."""

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return digits(cell) if math.isfinite(cell) else ""
        return cell if isinstance(cell, str) else str(cell)

    return [[text(cell) for cell in row] for row in (frame.columns, *frame.to_numpy(object).tolist())]


def blocks(frame: pd.DataFrame) -> Iterator[list[list[str]]]:
    """Yield the rows of each block, in which the grouping columns are filled in once."""
    groups = frame.attrs.get("groups", 0)
    for _, block in groupby(_cells(frame)[1:], lambda row: row[:groups]):
        first, *rest = block
        yield [first, *([""] * groups + row[groups:] for row in rest)]


def _markdown(frame: pd.DataFrame) -> str:
    def escaped(text: str) -> str:
        # An underscore within a word is no emphasis.
        return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain(text))

    def line(row: list[str]) -> str:
        return f"| {' | '.join(map(escaped, row))} |"

    parts = [f"**{escaped(title).strip()}**"] if (title := frame.attrs.get("title")) else []
    if len(frame):
        rows = [line(row) for block in blocks(frame) for row in block]
        parts.append("\n".join([line(_cells(frame)[0]), "|" + "---|" * frame.shape[1], *rows]))
    for note in frame.attrs.get("notes", []):
        parts.append(re.sub(r"^(\d*)([-+=.)])(?!\d)", r"\1\\\2", escaped(note).strip()))
    return "\n\n".join(parts) + "\n"


def _latex(frame: pd.DataFrame) -> str:
    def letter(character: str) -> str:
        name = None if character.isascii() else greek_name(character)
        return rf"$\{name}$" if name else _LATEX.get(character, character)

    def escaped(text: str) -> str:
        return text.latex if isinstance(text, Typeset) else "".join(map(letter, plain(text)))

    def line(row: list[str]) -> str:
        return " & ".join(map(escaped, row)) + r" \\"

    parts = [rf"\noindent\textbf{{{escaped(title)}}}"] if (title := frame.attrs.get("title")) else []
    if len(frame):
        lines = [rf"\noindent\begin{{tabular}}{{{'l' * frame.shape[1]}}}", r"\hline", line(_cells(frame)[0])]
        for block in blocks(frame):
            lines += [r"\hline", *map(line, block)]
        parts.append("\n".join([*lines, r"\hline", r"\end{tabular}"]))
    parts += [rf"\noindent{{\footnotesize {escaped(note)}}}" for note in frame.attrs.get("notes", [])]
    return "\n\n".join(parts) + "\n"


def _table(frame: pd.DataFrame, width: int, encoding: str) -> str:
    def wrapped(text: str, indent: str = "") -> str:
        return textwrap.fill(plain(text, encoding), width, subsequent_indent=indent, break_on_hyphens=False)

    groups = frame.attrs.get("groups", 0)
    heading, *rows = ([plain(cell, encoding) for cell in row] for row in _cells(frame))
    parts = [wrapped(title)] if (title := frame.attrs.get("title")) else []
    for section, members in groupby(rows, lambda row: row[: min(groups, 1)]):
        # The first grouping column heads a section, and a second one heads each table within it.
        tables = [
            [[*(key[1:] or [heading[groups]]), *heading[groups + 1 :]]]
            + [[GAP * (groups > 1) + row[groups], *row[groups + 1 :]] for row in block]
            for key, block in groupby(members, lambda row: row[:groups])
        ]
        body = _paged(tables, width, frame.attrs.get("keys", 1))
        parts.append("".join(f"== {name} ==\n" for name in section) + body)
    if notes := frame.attrs.get("notes"):
        parts.append("\n".join(wrapped(note, "    ") for note in notes))
    return "\n\n".join(parts) + "\n"


def _paged(tables: list[list[list[str]]], width: int, keys: int) -> str:
    """Lay out tables that have their headings first. Every line starts with the first `keys` columns."""
    widths = [max(map(len, column)) for column in zip(*(row for rows in tables for row in rows), strict=True)]
    room = width - sum(widths[:keys]) - len(GAP) * (keys - 1)
    pages: list[list[int]] = [[]]
    for column in range(keys, len(widths)):
        if pages[-1] and sum(len(GAP) + widths[c] for c in (*pages[-1], column)) > room:
            pages.append([])
        pages[-1].append(column)
    pieces = []
    for heading, *rows in tables:
        for page in pages:
            # The heading of a column that is empty in this table would only mislead.
            shown = [*range(keys), *(column for column in page if any(row[column] for row in rows))]
            if filled := [row for row in rows if not page or any(row[column] for column in page)]:
                cells = [[row[column] for column in shown] for row in (heading, *filled)]
                pieces.append(aligned(cells, [widths[column] for column in shown]))
    return "\n\n".join(pieces)


_WRITERS: dict[str, Callable[[pd.DataFrame], str]] = {
    "csv": _csv,
    "json": _json,
    "markdown": _markdown,
    "latex": _latex,
}
