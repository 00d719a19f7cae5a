"""Checking a whole store."""

from cosmoxr.store.files import Location, StorageOptions, files_at
from cosmoxr.store.layout import METADATA, Damaged, groups_above
from cosmoxr.store.nodes import group_metadata
from cosmoxr.store.store import Store, identity_of, is_stale, needed_by


def verify(store: Location, *, storage_options: StorageOptions = None) -> list[str]:
    """Read every file of a store, and return its faults in plain words. A sound store has none.

    A fault is a file that is missing or fails its checksum, or a fit that is unfinished or stale.

    Raises
    ------
    InputError
        If there is no store that this version can read.
    """
    try:
        opened = Store(files_at(store, storage_options))
    except Damaged as error:
        return [error.fault]
    faults, paths = list[str](), dict[str, None]()
    for place, key in opened.fits.items():
        try:
            result = opened.node(place.result)
            if result is None:
                faults.append(f"{place.result} is unfinished or missing")
                continue
            paths |= dict.fromkeys([*needed_by(place, result), place.result])
            if identity_of(result).key != key:
                faults.append(f"{place.result} is unfinished: it still has its earlier settings")
            if is_stale(result, opened.required(place.observations)):
                faults.append(f"{place.result} is stale: its data have been replaced")
        except Damaged as error:
            faults.append(error.fault)
    for path in paths:
        try:
            faults += opened.faults(opened.required(path))
        except Damaged as error:
            faults.append(error.fault)
    keys = list(dict.fromkeys(f"{group}/{METADATA}" for path in paths for group in groups_above(path)))
    for key, content in zip(keys, opened.files.read(keys), strict=True):
        if content != group_metadata():
            faults.append(f"{key} is {'missing' if content is None else 'damaged'}")
    return list(dict.fromkeys(faults))
