"""Copying a shipped recipe, for a user to edit."""

import re
import tomllib
from pathlib import Path

from cosmoxr.errors import InputError, unknown
from cosmoxr.resources import RECIPES


def shipped_recipes() -> dict[str, str]:
    """Return the title of each shipped recipe that runs as it is, by name."""
    recipes = {path.stem: tomllib.loads(path.read_text("utf-8")) for path in sorted(RECIPES.glob("*.toml"))}
    return {name: recipe["title"] for name, recipe in recipes.items() if "store" in recipe}


def copy_recipe(name: str, folder: Path) -> list[Path]:
    """Copy a recipe and the files that it needs into a folder, and return them. Nothing is overwritten."""
    name = name.removesuffix(".toml")
    if name not in (names := shipped_recipes()):
        raise unknown("recipe", name, names)
    text = (RECIPES / f"{name}.toml").read_text("utf-8")
    # The copy keeps its results beside it, and not in the folder above.
    files = {f"{name}.toml": text.replace('"../stores/', '"stores/')}
    for needed in re.findall(r"[\w-]+\.\w+", text):
        if not needed.endswith(".toml") and (RECIPES / needed).is_file():
            files[needed] = (RECIPES / needed).read_text("utf-8")
    targets = {folder / file: content for file, content in files.items()}
    for path in targets:
        if path.exists() or path.is_symlink():
            raise InputError(
                f"{path} already exists, so nothing was copied. Move it, or choose another folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in targets.items():
        with path.open("x", encoding="utf-8") as file:
            file.write(content)
    return list(targets)
