"""Where the catalogues and recipes that come with the package are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout has them beside it.
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent

CATALOGUES = _ROOT / "data" / "catalogues.zarr"
RECIPES = _ROOT / "recipes"
