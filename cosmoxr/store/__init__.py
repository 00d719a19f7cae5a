"""Results on disk. Nothing outside this package knows the layout."""
