"""Opening a store as a tree of Datasets."""

import xarray as xr

from cosmoxr.errors import unknown
from cosmoxr.store.files import Location, StorageOptions, files_at
from cosmoxr.store.index_sets import with_counts
from cosmoxr.store.layout import Damaged
from cosmoxr.store.nodes import ORIGINAL_NAME, Node
from cosmoxr.store.store import Store, identity_of, is_stale


def _in_tree(node: Node) -> xr.Dataset:
    """Return a group's Dataset. In a tree no name has a slash, so such a variable goes by its folder's."""
    dataset = node.dataset()
    renamed = {name: array.folder for name, array in node.arrays.items() if "/" in name}
    for name in renamed:
        dataset.variables[name].attrs[ORIGINAL_NAME] = name
    return dataset.rename(renamed) if renamed else dataset


def _tree(store: Store) -> xr.DataTree:
    groups: dict[str, xr.Dataset] = {}
    shared: dict[str, Node] = {}
    unfinished = []
    for place, key in store.fits.items():
        result = store.node(place.result)
        if result is None or identity_of(result).key != key:
            unfinished.append(str(place))
        if result is None:
            continue
        if place.observations not in shared:
            shared[place.observations] = data = store.required(place.observations)
            groups[place.observations] = xr.Dataset(attrs=data.attrs)
            for folder, source in store.children(data).items():
                groups[f"{place.observations}/{folder}"] = _in_tree(source)
        groups[place.result] = _in_tree(result)
        if is_stale(result, shared[place.observations]):
            groups[place.result].attrs["stale"] = True
        if own := result.notes.get("index_sets"):
            if place.index_sets not in shared:
                shared[place.index_sets] = store.required(place.index_sets)
                groups[place.index_sets] = with_counts(_in_tree(shared[place.index_sets]))
                groups[place.index_sets].attrs["models"] = []
            sets = shared[place.index_sets].notes
            if own["key"] == sets["key"] and own["size"] <= sets["size"]:
                groups[place.index_sets].attrs["models"].append(place.model)
    attrs = {name: value for name, value in store.attrs.items() if name != "fits"}
    order = ["/".join(labels) for *labels, _ in store.attrs["fits"]]
    root = xr.Dataset(attrs=attrs | {"fits": order, "unfinished": unfinished})
    tree = xr.DataTree.from_dict({"/": root, **groups})
    tree.encoding["source"] = store.files.location
    return tree


def open_store(store: Location, *, storage_options: StorageOptions = None) -> xr.DataTree:
    """Open a store. It runs no code from it, and reads large arrays only when they are used.

    Parameters
    ----------
    store : path or str
        A folder, a zip file or an `fsspec` URL.
    storage_options : mapping
        Keywords for the file system of a URL.

    Returns
    -------
    xarray.DataTree
        With ``data/<data>/<source>``, ``resamples/<data>/<method>`` and ``results/<data>/<model>/<method>``.
        The root's attribute ``unfinished`` names the fits that were asked for and are not done. A result
        whose data have since been replaced has the attribute ``stale``.

    Raises
    ------
    InputError
        If a file is missing or fails its checksum; for a large array, when that part is read.
    """
    files = files_at(store, storage_options)
    try:
        return _tree(Store(files))
    except Damaged:
        # A running writer may have moved a group while it was being read.
        return _tree(Store(files))


def stored_data(store: xr.DataTree | Location, label: str) -> list[xr.Dataset]:
    """Return the sources that a store holds under a label, in memory and ready for any estimator.

    Parameters
    ----------
    store : DataTree, path or str
    label : str
        A key of the recipe's ``[data]``.
    """
    tree = store if isinstance(store, xr.DataTree) else open_store(store)
    labels = tree.children["data"].children if "data" in tree.children else {}
    if label not in labels:
        raise unknown("data label", label, labels)
    sources = []
    for node in labels[label].children.values():
        dataset = node.to_dataset().copy().load()
        names = {
            n: v.attrs.pop(ORIGINAL_NAME) for n, v in dataset.variables.items() if ORIGINAL_NAME in v.attrs
        }
        sources.append(dataset.rename(names))
    return sources
