import csv
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.admin import serving
from support.programs import program
from support.reference import PATH, reference
from support.running import ROOT, cli, write_files

import keepnet
from keepnet.alerts.validation import alerts_in
from keepnet.cli import options
from keepnet.cli.terminal import Terminal
from keepnet.demo.site import PRODUCTS, price_of
from keepnet.model import Fault, Skip
from keepnet.scraping.choosing import rules_in
from keepnet.settings.config import Config

PAGES = {path.name: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


def test_the_compose_file_is_valid_and_its_commands_parse():
    command = [program("docker-compose"), "--file", ROOT / "compose.yaml", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, env={"POSTGRES_PASSWORD": "x"}))["services"]
    ours = [service["command"] for service in services.values() if "build" in service]
    assert len(ours) == 4
    for line in ours:
        test_commands_parse(shlex.join(line))


def test_the_command_reference_is_current():
    assert PATH.read_text() == reference(), "run `python -m support.reference` in tests/"


def test_help_has_every_command_under_a_job():
    listed = re.findall(r"(?m)^  ([a-z]+)  +[A-Z]", cli("--help").out)
    assert sorted(listed) == sorted(options.keepnet.commands)


def test_every_page_code_and_public_name_is_documented():
    methods = [name for name in vars(keepnet.Store) if not name.startswith("_")]
    assert [name for name in PAGES if name != "README.md" and f"docs/{name}" not in PAGES["README.md"]] == []
    assert [code for code in (*Skip, *Fault) if f"`{code}`" not in PAGES["crawling.md"]] == []
    assert [
        name for name in (*keepnet.__all__, *methods) if not re.search(rf"[` ]{name}[`(]", PAGES["python.md"])
    ] == []


@pytest.mark.parametrize(
    "line", [line for block in blocks("console") for line in re.findall(r"\$ keepnet (.*)", block)]
)
def test_commands_parse(line):
    reference()
    name, *arguments = shlex.split(line, comments=True)
    assert options.keepnet.commands[name].make_context(name, arguments, obj=Terminal()).args == []


@pytest.mark.parametrize("block", blocks("toml"), ids=lambda block: block[:12])
def test_settings_load(block):
    write_files({"a.toml": block})
    config = Config("a.toml")
    assert [config.crawl(name) for name in config.crawl_names()] or config.check() or rules_in(config)
    assert alerts_in(config).keys() == config.alerts().keys()


@pytest.mark.parametrize("block", blocks("python"), ids=range(len(blocks("python"))))
@pytest.mark.slow
def test_python_runs(block, shop):
    script = re.sub("https://example.com/?", shop.url, block)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr, shop.url in done.stdout) == (0, "", True)


@pytest.mark.slow
def test_the_curl_examples_run(shop):
    script = re.search(r"```sh\n(.*?)```", PAGES["programs.md"], re.DOTALL)[1]
    program("curl")
    with serving() as admin:
        script = script.replace("http://127.0.0.1:8400", admin.origin).replace("http://127.0.0.1:8000/", shop.url)
        script = f'keepnet() {{ {shlex.quote(sys.executable)} -m keepnet "$@"; }}\n{script}'
        said = subprocess.check_output(["bash", "-e", "-c", script], text=True)
    *_, items, cheap, hits, page = map(json.loads, said.splitlines())
    prices = {name: price_of(index, 0) for index, name in enumerate(PRODUCTS)}
    rows = csv.DictReader(Path("products.csv").read_text().splitlines())
    assert {row["name"]: float(row["price"]) for row in rows} == prices
    assert (len(items["rows"]), cheap["rows"]) == (5, [{"cheap": sum(price < 20 for price in prices.values())}])
    assert "Wading boots" in hits["rows"][0]["title"] and PRODUCTS[3] in page["main_markdown"]


def examples_of_paging():
    return re.findall(r"```console\n(.*?)```", PAGES["following.md"], re.DOTALL)


@pytest.mark.parametrize("block", examples_of_paging(), ids=lambda block: re.search(r"--name (\S+)", block)[1])
@pytest.mark.slow
def test_each_way_of_paging_reads_every_product(block, shop):
    program("chromium")
    write_files({"query.json": re.search(r"```json\n(.*?)```", PAGES["following.md"], re.DOTALL)[1]})
    for line in re.findall(r"\$ keepnet (.*)", block.replace("http://127.0.0.1:8000/", shop.url)):
        result = cli(*(arguments := shlex.split(line)))
        if arguments[0] == "scrape":
            assert sorted(row["name"] for row in result.rows()) == sorted(PRODUCTS)
            continue
        assert "finished, with nothing left to visit" in result.err
        with keepnet.open() as store:
            text = " ".join(page.text for page in store.pages(arguments[-1]))
        assert {text.count(name) for name in PRODUCTS} == {1 + ("--keep-xhr" in line)}


@pytest.mark.slow
def test_the_ported_spider_gives_each_product_with_what_the_list_said(shop):
    script = re.search(r"```python\n(.*?)```", PAGES["scrapy.md"], re.DOTALL)[1]
    subprocess.run([sys.executable, "-c", script.replace("https://example.com/", shop.url)], check=True)
    rows = csv.DictReader(Path("products.csv").read_text("utf-8-sig").splitlines())
    prices = {name: price_of(index, 0) for index, name in enumerate(PRODUCTS)}
    assert sorted((row["name"], row["size"], float(row["price"])) for row in rows) == sorted(
        (name, name.split()[-1], price) for name, price in prices.items() if price >= 10
    )
