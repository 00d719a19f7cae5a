"""Changing a store's folder so that a kill, a full disk or a power cut at any moment loses nothing.

Files are written in the staging folder, flushed to the disk, and then renamed into the tree.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from cosmoxr.store.files import Files, Location, is_zip
from cosmoxr.store.layout import (
    FORMAT,
    METADATA,
    REPLACED,
    STAGING,
    Damaged,
    Place,
    StoreError,
    as_url,
    groups_above,
)
from cosmoxr.store.nodes import attributes_in, group_metadata
from cosmoxr.store.store import root_attributes

# A file system commits together the flushes that wait together.
_FLUSHERS = 8


def flush(*paths: str | Path) -> None:
    """Wait until some files, or some folders' lists of names, are on the disk."""
    for path in paths if os.name == "posix" else ():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_files(folder: Path, contents: Iterable[tuple[str, bytes]]) -> None:
    """Write files under a new folder, and flush them."""
    folder.mkdir(parents=True)
    # For thousands of small files, `pathlib` would take as long as the writing.
    written = {str(folder): None}
    for key, content in contents:
        for group in groups_above(key):
            if (path := f"{folder}/{group}") not in written:
                os.mkdir(path)  # noqa: PTH102
                written[path] = None
        with open(path := f"{folder}/{key}", "xb", buffering=0) as file:  # noqa: PTH123
            rest = memoryview(content)
            while rest:
                rest = rest[file.write(rest) :]
        written[path] = None
    paths = list(written)
    with ThreadPoolExecutor(_FLUSHERS) as pool:
        list(pool.map(lambda first: flush(*paths[first::_FLUSHERS]), range(min(_FLUSHERS, len(paths)))))


class Folder:
    """A store's folder, whose lock is held. See `locked`."""

    def __init__(self, path: Path) -> None:
        self.path, self._scratch = path, path / STAGING / "scratch"

    def _staged(self, contents: Iterable[tuple[str, bytes]]) -> Path:
        write_files(folder := self._scratch / uuid4().hex, contents)
        return folder

    def results(self) -> list[Place]:
        """Return the labels of every result in the folder, whether or not the root lists it."""
        found = sorted(self.path.glob(f"results/*/*/*/{METADATA}"))
        return [Place(*file.parent.parts[-3:]).checked() for file in found]

    def put_root(self, content: bytes) -> None:
        """Replace the root's metadata."""
        (self._staged([(METADATA, content)]) / METADATA).replace(self.path / METADATA)
        flush(self.path)

    def mend(self, path: str) -> None:
        """Make the groups above a path, which hold nothing of their own."""
        empty = group_metadata()
        for group in groups_above(path):
            if not (self.path / group).exists():
                self._staged([(METADATA, empty)]).rename(self.path / group)
                flush((self.path / group).parent)
            elif Files(self.path).read([f"{group}/{METADATA}"]) != [empty]:
                (self._staged([(METADATA, empty)]) / METADATA).replace(self.path / group / METADATA)

    def put(self, path: str, contents: Iterable[tuple[str, bytes]]) -> None:
        """Add or replace a group. Until the new one is in the tree, readers find the old one."""
        staged, target, aside = self._staged(contents), self.path / path, self.path / REPLACED / path
        self.mend(path)
        if target.exists():
            aside.parent.mkdir(parents=True, exist_ok=True)
            target.rename(aside)
        staged.rename(target)
        flush(target.parent)
        if aside.exists():
            # Deleted where it is, half of it could be taken for a group that is waiting.
            shutil.rmtree(aside.rename(staged))

    def remove(self, path: str) -> None:
        """Delete a group at one stroke, and those above it that are then empty."""
        while len(list((self.path / path).parent.iterdir())) == 2 and "/" in path:
            path = groups_above(path)[-1]
        self._scratch.mkdir(exist_ok=True)
        shutil.rmtree((self.path / path).rename(self._scratch / uuid4().hex))

    def recover(self) -> None:
        """Put back any group whose successor never arrived, and delete what was half written."""
        waiting = self.path / REPLACED
        for pattern in ("data/*", "resamples/*/*", "results/*/*/*"):
            for aside in list(waiting.glob(pattern)):
                if not (target := self.path / aside.relative_to(waiting)).exists():
                    self.mend(aside.relative_to(waiting).as_posix())
                    aside.rename(target)
        for folder in (waiting, self._scratch):
            if folder.exists():
                shutil.rmtree(folder)


def _check_is_ours(location: Location, path: Path) -> None:
    if as_url(location) or is_zip(location):
        raise StoreError(
            f"A store is written to a folder, not to {location}. Write it to one, and copy it with "
            "'cosmoxr export'."
        )
    if not path.exists() or (path.is_dir() and all(entry.name == STAGING for entry in path.iterdir())):
        return
    # A store whose root is damaged is known by its data, and can be mended.
    ours = any(
        {"manifest", "checksum", "sources"} == attributes_in(file.read_bytes()).keys()
        for file in path.glob(f"data/*/{METADATA}")
    )
    (root,) = Files(path).read([METADATA])
    if not ours and attributes_in(root or b"").get("format") != FORMAT:
        raise StoreError(f"{location} holds something that is not a cosmoxr store. Choose another path.")
    with suppress(Damaged):
        root_attributes(Files(location))


@contextmanager
def _lock(location: Location, staging: Path) -> Iterator[None]:
    """Hold the operating system's lock, which ends with its process however that ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(staging / "lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise StoreError(
            f"Another process is writing to {location}. Wait for it or stop it, or choose another store."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):
            (staging / "lock").unlink()
        lock.release()


@contextmanager
def writing(location: Location) -> Iterator[None]:
    """Report a full disk, or any other refusal to write."""
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot write to {location}: {error.strerror or error}. What was finished is kept: put that "
            "right and run the same command again."
        ) from error


@contextmanager
def locked(location: Location) -> Iterator[Folder]:
    """Become the one writer of a store, or of an empty place. If nothing is written, nothing is left."""
    path = Path(location).expanduser().absolute()
    with writing(location):
        _check_is_ours(location, path)
        made = [path / STAGING, *(folder for folder in (path, *path.parents) if not folder.exists())]
        try:
            (path / STAGING).mkdir(parents=True, exist_ok=True)
            with _lock(location, path / STAGING):
                folder = Folder(path)
                folder.recover()
                try:
                    yield folder
                finally:
                    folder.recover()
        finally:
            for empty in made:
                with suppress(OSError):
                    empty.rmdir()
