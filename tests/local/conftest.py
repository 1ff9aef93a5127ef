import pytest

from running import Weir


@pytest.fixture
def weir(tmp_path):
    runner = Weir(tmp_path)
    yield runner
    runner.close()
