from tests.support.sshd import box  # noqa: F401
from tests.training.conftest import pytest_runtest_setup, tiny_model  # noqa: F401
from tests.tui.conftest import opened  # noqa: F401
