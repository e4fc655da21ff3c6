from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public datasets that lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the public datasets are not in ../shared/data")
    return SHARED
