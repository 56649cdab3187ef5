"""The boundaries that import-linter can't see."""

import re

from support.running import ROOT

SOURCES = {path.relative_to(ROOT / "src/keepnet"): path.read_text() for path in (ROOT / "src/keepnet").rglob("*.py")}
QUERY = re.compile(
    r"db\.(rows?|rows_for|value|column|execute|put|insert|add\w*|scan|batches|run_script)\(|visits\.where\("
)


def test_only_the_store_queries_its_database():
    assert {path.parts[0] for path, text in SOURCES.items() if QUERY.search(text)} == {"store"}


def test_front_ends_dont_reach_behind_a_store():
    assert {path.parts[0] for path, text in SOURCES.items() if re.search(r"storage_of|\._storage\b", text)}.isdisjoint(
        {"cli", "web", "demo"}
    )
