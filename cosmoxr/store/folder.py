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
from cosmoxr.store.layout import METADATA, REPLACED, STAGING, StoreError, groups_above, is_url
from cosmoxr.store.nodes import group_metadata
from cosmoxr.store.store import root_attributes

# A file system commits together the flushes that wait together.
_FLUSHERS = 8


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_files(folder: Path, contents: Iterable[tuple[str, bytes]]) -> None:
    """Write files under a new folder, and flush them."""
    folder.mkdir(parents=True)
    folders, files = {folder}, []
    for key, content in contents:
        files.append(path := folder / key)
        if path.parent not in folders:
            path.parent.mkdir(parents=True, exist_ok=True)
            folders.update(folder / group for group in groups_above(key))
        path.write_bytes(content)
    with ThreadPoolExecutor(_FLUSHERS) as pool:
        list(pool.map(flush, [*files, *folders]))


class Folder:
    """A store's folder, whose lock is held. See `locked`."""

    def __init__(self, path: Path) -> None:
        self.path, self._scratch = path, path / STAGING / "scratch"

    def _staged(self, contents: Iterable[tuple[str, bytes]]) -> Path:
        write_files(folder := self._scratch / uuid4().hex, contents)
        return folder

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
    if is_url(location) or is_zip(location):
        raise StoreError(
            f"A store is written to a folder, not to {location}. Write it to one, and copy it with "
            "'cosmoxr export'."
        )
    if path.is_file() or (
        path.is_dir() and not (path / METADATA).exists() and any(p.name != STAGING for p in path.iterdir())
    ):
        raise StoreError(f"{location} holds something that is not a cosmoxr store. Choose another path.")
    if (path / METADATA).exists():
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
