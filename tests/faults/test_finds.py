"""Each input that the fuzzer has found a fault with, and those that it starts from."""

from pathlib import Path

import pytest
from support.fuzz_targets import SEEDS, TARGETS

FINDS = {path.name: path.read_bytes() for path in sorted(Path(__file__).with_name("finds").iterdir())}
STARTS = {
    f"{target.__name__}-seed-{number}": seed for target, seeds in SEEDS.items() for number, seed in enumerate(seeds)
}


@pytest.mark.parametrize("name", FINDS | STARTS)
def test_the_targets_own_assertions_hold(name):
    assert TARGETS[name.partition("-")[0]]((FINDS | STARTS)[name]) is None
