"""Writing a figure to a file."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cosmoxr.errors import InputError, unknown
from cosmoxr.plot import to_html
from cosmoxr.plot.description import Figure

FORMATS = ("pdf", "svg", "png", "html")
#: Without dates, the same figure gives the same file.
_METADATA: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def rendered(figure: Figure, file_format: str) -> bytes:
    """Return the content of a figure's file, in one of `FORMATS`."""
    if file_format not in FORMATS:
        raise unknown("format of a figure", file_format, FORMATS)
    if file_format == "html":
        return to_html.page(figure).encode()
    from cosmoxr.plot.to_matplotlib import draw, settings

    content = BytesIO()
    with settings():
        draw(figure).savefig(content, format=file_format, metadata=_METADATA[file_format])
    return content.getvalue()


def save(figure: Figure, path: str | Path) -> Path:
    """Write a figure, replacing any file of that name. It needs no browser and no LaTeX.

    Parameters
    ----------
    figure : Figure
        From a function of ``cx.plot``.
    path : path
        Ends in ``.pdf``, ``.svg``, ``.png`` (300 dots an inch) or ``.html`` (interactive, and offline).
    """
    if not isinstance(figure, Figure):
        raise InputError(
            f"save takes a figure from cx.plot, not {type(figure).__name__}. Save a HoloViews object with "
            "hvplot.save, and a Matplotlib figure with its savefig."
        )
    path = Path(path).expanduser()
    return write(path, rendered(figure, path.suffix.lower().removeprefix(".")))


def write(path: Path, content: bytes) -> Path:
    """Write a file whole: what was there stays until the new one is complete."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".cosmoxr-", dir=path.parent) as scratch:
            (new := Path(scratch, "new")).write_bytes(content)
            new.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path
