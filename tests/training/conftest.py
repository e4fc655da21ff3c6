import importlib.util

import pytest

from tests.support.tiny_model import make_tiny_model


def pytest_runtest_setup(item):
    if item.get_closest_marker("training") and importlib.util.find_spec("swift") is None:
        pytest.skip("the train extra is not installed")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("tiny"))
