"""Real APIs are read whole in one run, with at most one request past the end, here and on workers."""

import json
from pathlib import Path

import pytest
from support import apis
from support.running import assert_store_is_sound, cli, write_files
from support.workers import Worker, wait_for_workers

import keepnet

pytestmark = pytest.mark.slow

GRAPHQL = ("--json", "@query.json", "--next", "variables.after=json:data.jobs.pageInfo.endCursor")


@pytest.fixture(params=["here", "workers"])
def engine(request):
    write_files({"query.json": json.dumps({"query": apis.QUERY})})
    if request.param == "here":
        yield
        return
    request.getfixturevalue("make_shared_store")("folder")
    with Worker() as worker:
        wait_for_workers(worker)
        yield


def assert_read_whole(url, flags, each, requests):
    for _ in range(2):  # the second run too
        name = f"c{abs(hash((url, flags)))}"
        assert "finished, with nothing left" in cli("crawl", url, "--name", name, *flags).err
        with keepnet.open() as store:
            rows = store.scrape(crawl=name, each=f"json:{each}", fields={"id": "json:id"})
            assert sorted(int(row["id"]) for row in rows) == list(range(apis.ROWS)), flags
            run = store.status(name)[-1]
        assert (run.complete, run.visited) == (True, requests), flags


def test_datasette(engine):
    with apis.datasette() as origin:
        url = f"{origin}/data/job.json?_shape=objects&_size=40"
        for flags in ((), ("--follow", "json:next_url"), ("--next", "_next=json:next")):
            assert_read_whole(url, flags, "rows", 7)


def test_django_rest_framework(engine):
    with apis.rest_framework() as origin:
        for kind in ("page", "offset", "cursor"):
            assert_read_whole(f"{origin}/{kind}/", ("--follow", "json:next"), "results", 7)
        assert_read_whole(f"{origin}/page/?page=1", ("--next", "page=+1", "--while", "json:results"), "results", 8)
        assert_read_whole(
            f"{origin}/offset/?offset=0", ("--next", "offset=+40", "--while", "json:results"), "results", 8
        )
        assert_read_whole(f"{origin}/offset/?offset=0", ("--next", "offset=+40", "--while", "json:next"), "results", 7)


def test_graphql(engine, site):
    site["/graphql"] = apis.graphql
    assert_read_whole(site.url + "graphql", GRAPHQL, "data.jobs.nodes", 8)
    assert_read_whole(
        site.url + "graphql", (*GRAPHQL, "--while", "json:data.jobs.pageInfo.hasNextPage"), "data.jobs.nodes", 7
    )
    assert len(site.requested) == 2 * 8 + 2 * 7


def test_a_graphql_error_is_not_the_end(site):
    site["/graphql"] = apis.graphql
    write_files({"query.json": json.dumps({"query": apis.QUERY.replace("nodes", "knots")})})
    said = cli("crawl", site.url + "graphql", *GRAPHQL).err
    assert "ended (series-broke)" in said
    assert "Cannot query field 'knots'" in " ".join(said.split())


def test_workers_import_a_hook_and_refuse_a_lambda(site, make_shared_store):
    make_shared_store("s3")
    write_files(
        {"spider.py": "import keepnet\nfollow = lambda page: keepnet.Request('/b', form={'q': 1}, meta={'n': 1})"}
    )
    site.update({"/": "a", "/b": "b"})
    with Worker() as worker:
        wait_for_workers(worker)
        for _ in range(2):
            rows = cli("crawl", site.url, "--follow", "python:spider:follow", "-o", "-").rows()
            assert {(row["request_body"], str(row["meta"])) for row in rows} == {(None, "{}"), ("q=1", "{'n': 1}")}
        with pytest.raises(keepnet.UsageError, match="local=True"):
            keepnet.crawl(site.url, follow=lambda page: [])
        Path("spider.py").unlink()
        assert "can't import missing" in " ".join(
            cli("crawl", site.url, "--follow", "python:missing:f", status=2).err.split()
        )
    assert_store_is_sound(None)
