"""A store of each released format opens whole, gives the answers that it gave then, and can be carried on."""

import json
import shutil

import pytest
from support.released import CHECK, FIXTURES, sample_site
from support.running import assert_store_is_sound, cli

from keepnet.store.db.schema import FORMAT


@pytest.fixture(params=range(1, FORMAT + 1), ids="format {}".format)
def released(request):
    home = FIXTURES / f"format-{request.param}"
    shutil.copytree(home / "store", "keepnet-store")
    return json.loads((home / "answers.json").read_text())


def known_part(now, then):
    """A later release may add fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known_part(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(known_part, now, then))
    return now


def assert_same_answers(released, *store):
    for question, answer in released["answers"]:
        assert answer, question
        assert known_part(cli(*question, *store).json(), answer) == answer, question


def test_it_gives_the_same_answers(released):
    assert_same_answers(released)
    assert_store_is_sound()
    cli("compact")
    assert_same_answers(released)


def test_it_can_be_copied_to_postgres(released, postgres):
    cli("init", "--store", place := postgres.new_database(), "--archive", "pages")
    cli("copy", "keepnet-store", place)
    assert_same_answers(released, "--store", place)


def test_its_crawls_and_its_check_go_on(released):
    with sample_site() as site:
        site.day = 2
        assert {row["outcome"] for row in cli("crawl", "--name", "shop", "-o", "-").rows()} == {"unchanged"}
        assert "run 1 (resumed): finished" in cli("crawl", "--name", "blog", "--rate", "off").err
        report = cli(*CHECK, "--store", "keepnet-store", status=1).json()
    broken = [
        {link["url"]: link["broken_since"] for link in one["links"] if link["verdict"] == "broken"}
        for one in (report, released["report"])
    ]
    assert broken[0] == broken[1] != {}
    assert_store_is_sound()
