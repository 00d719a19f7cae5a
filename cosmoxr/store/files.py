"""Reading the files of a store from a folder, a zip file or a URL."""

import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from cosmoxr.errors import InputError
from cosmoxr.store.layout import METADATA, StoreError, as_url

if TYPE_CHECKING:
    from zipfile import ZipFile

Location: TypeAlias = str | os.PathLike[str]
#: Keywords for the `fsspec` file system of a URL.
StorageOptions: TypeAlias = Mapping[str, Any] | None


@contextmanager
def reaching(location: Location) -> Iterator[None]:
    """Report what stops a file system from answering. Each remote one has exceptions of its own."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise StoreError(f"Cannot use {location}: {error or type(error).__name__}") from error


class Files:
    """The files under a folder, by their paths within it."""

    def __init__(self, location: Location, options: StorageOptions = None) -> None:
        self.name, self._options = os.fspath(location), dict(options or {})
        # A lazy array outlives a change of the working folder.
        self.location = as_url(self.name) or str(Path(self.name).expanduser().absolute())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.location, self._options)

    def read(self, keys: Sequence[str]) -> list[bytes | None]:
        """Return the content of each file, or None where there is none."""
        with reaching(self.name):
            return self._read_all(keys)

    def has(self, key: str) -> bool:
        """Tell whether a file or a folder exists."""
        return os.access(f"{self.location}/{key}", os.F_OK)

    def _read_all(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self._read(key) for key in keys]

    def _read(self, key: str) -> bytes | None:
        try:
            with open(f"{self.location}/{key}", "rb", buffering=0) as file:  # noqa: PTH123 (twice as fast)
                return file.readall()
        except (FileNotFoundError, NotADirectoryError):
            return None


class _Zipped(Files):
    @cached_property
    def _archive(self) -> "ZipFile":
        from zipfile import ZipFile

        if not as_url(self.location):
            return ZipFile(self.location)
        import fsspec

        system, path = fsspec.url_to_fs(self.location, **self._options)
        return ZipFile(system.open(path))

    @cached_property
    def _top(self) -> str:
        """The folder that holds the root: people zip a store's folder, and not only its content."""
        roots = [name.removesuffix(METADATA) for name in self._archive.namelist() if name.endswith(METADATA)]
        return min(roots, key=len, default="")

    def has(self, key: str) -> bool:
        return any(f"{name}/".startswith(f"{self._top}{key}/") for name in self._archive.namelist())

    def _read(self, key: str) -> bytes | None:
        from zipfile import BadZipFile

        archive = self._archive
        try:
            return archive.read(self._top + key)
        except KeyError:
            return None
        except (BadZipFile, zlib.error):
            return b""


class _Remote(Files):
    @cached_property
    def _system(self) -> tuple[Any, str]:
        import fsspec

        system, root = fsspec.url_to_fs(self.location, **self._options)
        return system, root.rstrip("/")

    def has(self, key: str) -> bool:
        with reaching(self.name):
            system, root = self._system
            system.invalidate_cache()
            return bool(system.exists(f"{root}/{key}"))

    def _read_all(self, keys: Sequence[str]) -> list[bytes | None]:
        system, root = self._system
        # Unlike `cat`, this takes no path for a pattern, and it too sends its requests together.
        found = system.cat_ranges([f"{root}/{key}" for key in keys], [None] * len(keys), [None] * len(keys))
        for content in found:
            if isinstance(content, Exception) and not isinstance(content, FileNotFoundError):
                raise content
        return [None if isinstance(content, Exception) else content for content in found]


def is_zip(location: Location) -> bool:
    """Tell whether a location is named as a zip file."""
    return os.fspath(location).lower().endswith(".zip")


def files_at(location: Location, options: StorageOptions = None) -> Files:
    """Return the reader for a folder, a zip file or a URL."""
    if not isinstance(location, str | os.PathLike):
        raise StoreError(f"A store is given by its path or URL, not {location!r:.60}.")
    return (_Zipped if is_zip(location) else _Remote if as_url(location) else Files)(location, options)
