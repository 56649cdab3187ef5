import pytest
from support.shops import Hook, Shop


@pytest.fixture
def shop(site):
    return Shop(site)


@pytest.fixture
def hook(other):
    return Hook(other)
