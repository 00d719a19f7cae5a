"""Recipes: a TOML file of data, models, priors and methods, checked whole before any work starts."""

from cosmoxr.recipe.reading import Planned, Recipe, read_recipe

__all__ = ["Planned", "Recipe", "read_recipe"]
