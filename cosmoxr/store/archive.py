"""Copying a store to a zip file, a URL or another folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from cosmoxr.store.files import Location, StorageOptions, files_at, is_zip, reaching
from cosmoxr.store.folder import flush, write_files, writing
from cosmoxr.store.layout import METADATA, StoreError, as_url, groups_above
from cosmoxr.store.nodes import Contents, Node, group_metadata
from cosmoxr.store.store import Store, needed_by


def _contents(store: Store) -> Contents:
    """Yield the checked files of all that is whole in a store. The root, which makes it one, comes last."""
    nodes: dict[str, Node] = {}
    for place in store.fits:
        if result := store.node(place.result):
            nodes |= {path: store.required(path) for path in needed_by(place, result) if path not in nodes}
            nodes[place.result] = result
    for group in dict.fromkeys(group for path in nodes for group in groups_above(path)):
        yield f"{group}/{METADATA}", group_metadata()
    for path, node in nodes.items():
        children = {f"{path}/{folder}": child for folder, child in store.children(node).items()}
        for prefix, part in {**children, path: node}.items():
            yield from ((f"{prefix}/{key}", content) for key, content in part.contents())
    yield METADATA, group_metadata(store.attrs)


def _write(path: Path, contents: Contents) -> None:
    if not is_zip(path):
        write_files(path, contents)
        return
    with ZipFile(path, "x", ZIP_DEFLATED, compresslevel=1) as archive:
        for key, content in contents:
            archive.writestr(key, content)
    flush(path)


@contextmanager
def _written(name: str, contents: Contents, beside: Path | None = None) -> Iterator[Path]:
    with TemporaryDirectory(prefix=".cosmoxr-", dir=beside) as scratch:
        _write(path := Path(scratch, name), contents)
        yield path


def _taken(destination: Location) -> StoreError:
    return StoreError(f"{destination} already holds something. Delete it, or choose another destination.")


def _upload(system: Any, target: str, copy: Path, destination: Location) -> None:
    system.invalidate_cache()
    if copy.is_file():
        if system.exists(target):
            raise _taken(destination)
        system.put_file(str(copy), target)
        return
    files = {f"{target}/{p.relative_to(copy).as_posix()}": str(p) for p in copy.rglob("*") if p.is_file()}
    root = files.pop(f"{target}/{METADATA}")
    # What an interrupted upload of this store left is no obstacle: it has these names, and no root.
    if set(system.find(target)) - files.keys():
        raise _taken(destination)
    system.put(list(files.values()), list(files))
    system.put_file(root, f"{target}/{METADATA}")


def copy_store(store: Location, destination: Location, *, storage_options: StorageOptions = None) -> None:
    """Copy all that is whole in a store, checking every chunk. A copy that stops early is not a store.

    Parameters
    ----------
    store : path or str
        A folder, a zip file or a URL.
    destination : path or str
        A name that ends in ``.zip``, an `fsspec` URL, or a folder. Nothing that is there is replaced.
    storage_options : mapping
        Keywords for the file system of the destination's URL.
    """
    contents = _contents(Store(files_at(store)))
    if url := as_url(destination):
        import fsspec

        with reaching(destination):
            system, target = fsspec.url_to_fs(url, **(storage_options or {}))
            with _written("copy.zip" if is_zip(destination) else "copy", contents) as copy:
                _upload(system, target.rstrip("/"), copy, destination)
        return
    path = Path(destination).expanduser().absolute()
    if path.exists() and (is_zip(path) or not path.is_dir() or any(path.iterdir())):
        raise _taken(destination)
    with writing(destination):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _written(path.name, contents, path.parent) as copy:
            copy.rename(path)
        flush(path.parent)
