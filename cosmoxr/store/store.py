"""The groups of a store, found from the list of fits in its root."""

from typing import Any

from cosmoxr.store.files import Files
from cosmoxr.store.identity import Identity, data_changes
from cosmoxr.store.layout import (
    FORMAT,
    FORMAT_VERSION,
    METADATA,
    REPLACED,
    STAGING,
    Damaged,
    Place,
    StoreError,
)
from cosmoxr.store.nodes import Node, attributes_in, group_metadata, unsealed


def root_attributes(files: Files) -> dict[str, Any]:
    """Read the root, and refuse anything but a store in a format that this version knows."""
    (content,) = files.read([METADATA])
    attrs = attributes_in(content or b"")
    if attrs.get("format") != FORMAT:
        if files.read([f"data/{METADATA}"]) == [group_metadata()]:
            raise Damaged(files.name, f"{METADATA} is {'missing' if content is None else 'damaged'}")
        if content is None and files.has(STAGING):
            raise StoreError(f"{files.name} holds no result yet. Run its recipe to finish it.")
        raise StoreError(f"There is no cosmoxr store at {files.name}. 'cosmoxr run RECIPE' makes one.")
    if isinstance(version := attrs.get("format_version"), int) and version > FORMAT_VERSION:
        raise StoreError(
            f"{files.name} has store format {version}, and this cosmoxr reads format {FORMAT_VERSION}. "
            "Upgrade cosmoxr to open it."
        )
    return unsealed(attrs, files, METADATA)


def identity_of(result: Node) -> Identity:
    """Return the identity of a stored result."""
    return Identity.of(result.notes["columns"], result.attrs)


def needed_by(place: Place, result: Node) -> list[str]:
    """Return the paths of the groups that a result shares with others."""
    return [place.observations, *[place.index_sets] * ("index_sets" in result.notes)]


def is_stale(result: Node, data: Node) -> bool:
    """Tell whether a result's data have been replaced since it was stored."""
    return bool(data_changes(result.notes["columns"], data.notes["columns"]))


class Store:
    """A store, for reading.

    Attributes
    ----------
    attrs : dict
        Those of the root. ``fits`` pairs each result that the store should hold, in order, with the key of
        the settings that were last asked of it.
    """

    def __init__(self, files: Files, attrs: dict[str, Any] | None = None) -> None:
        self.files, self.attrs = files, root_attributes(files) if attrs is None else attrs

    @property
    def fits(self) -> dict[Place, str]:
        """The results that it should hold, with the keys of their settings."""
        return {Place(*labels).checked(): key for *labels, key in self.attrs["fits"]}

    def node(self, path: str) -> Node | None:
        """Return the group at a path, or None if it was never written."""
        # The second look finds a group that entered the tree during the first.
        for place in (path, f"{REPLACED}/{path}", path):
            (content,) = self.files.read([f"{place}/{METADATA}"])
            if content is not None:
                return Node(self.files, place, content)
        if self.files.has(path):
            raise Damaged(self.files.name, f"{path}/{METADATA} is missing")
        return None

    def required(self, path: str) -> Node:
        """Return a group that another one depends on."""
        node = self.node(path)
        if node is None:
            raise Damaged(self.files.name, f"{path} is missing")
        return node

    def children(self, node: Node) -> dict[str, Node]:
        """Return the groups within a group, by their folders."""
        return {folder: self.required(f"{node.path}/{folder}") for folder in node.notes.get("children", ())}

    def faults(self, node: Node) -> list[str]:
        """Read all of a group and of those within it, and name what is missing or damaged."""
        try:
            return [fault for part in (node, *self.children(node).values()) for fault in part.faults()]
        except Damaged as error:
            return [error.fault]
