import pytest

from tree.support import Effect


@pytest.fixture
def effect(fleet):
    return Effect(fleet)
