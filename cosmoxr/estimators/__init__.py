"""Estimators: labelled data in, a labelled result out."""

from pathlib import Path

#: The names of the methods: one for each module of ``cosmoxr.estimators.methods``.
METHODS = tuple(sorted(path.stem for path in (Path(__file__).parent / "methods").glob("[a-z]*.py")))
