import os
from pathlib import Path

# Test processes run side by side, so each keeps to one core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=25, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of published data files, which the repository does not hold."""
    folder = Path(os.environ.get("COSMOXR_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("Set COSMOXR_TEST_DATA to the folder of published data files.")
    return folder


@pytest.fixture(scope="session")
def paper_data():
    """Pantheon+SH0ES as arXiv:2601.16197 selects it."""
    import cosmoxr as cx

    return cx.load("pantheon_plus_sh0es", z_min=0, heliocentric=False)


@pytest.fixture(scope="session")
def few_supernovae(paper_data):
    """Every twelfth row of it: correlated and calibrated, but small enough for dense loops."""
    return paper_data.isel(observation=slice(5, None, 12))
