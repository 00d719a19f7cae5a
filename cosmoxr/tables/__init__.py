"""Tables of stored results. Nothing here fits."""
