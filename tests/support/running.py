"""Running the product as users do."""

import gzip
import io
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from collections import Counter
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

from warcio.archiveiterator import ArchiveIterator

import keepnet
from keepnet.cli import run
from keepnet.page.http.decoding import zstd
from keepnet.store.archive.reader import Location
from keepnet.store.archive.segments import path_of
from keepnet.store.reading.selection import LISTED
from keepnet.store.rows.tallies import ending_name, tally_of
from keepnet.store.rows.visits import Visits
from keepnet.store.storage import Storage

ROOT = Path(__file__).parents[2]
# Long enough for any machine: nothing that passes ever waits it out.
PATIENCE = 120

SAVED_FORMS = {
    "clean": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
}


class Result(NamedTuple):
    status: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    def json(self):
        return json.loads(self.data)

    def rows(self):
        return [json.loads(line) for line in self.data.splitlines()]


def cli(*arguments, status=0, stdin=b""):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    real_stdin, sys.stdin = sys.stdin, io.TextIOWrapper(io.BytesIO(stdin))
    try:
        with redirect_stdout(out), redirect_stderr(err):
            found = run(list(map(str, arguments)))
    finally:
        sys.stdin = real_stdin
    result = Result(found, out.buffer.getvalue(), err.getvalue())
    assert result.status == status, result
    return result


def error_of(*arguments):
    result = cli(*arguments, status=2)
    assert result.err.count("Error: ") == 1, result
    return result.err


@contextmanager
def process(*arguments, prelude=None, **options):
    """The command in a process of its own, which runs `prelude` first."""
    program = ["-m", "keepnet"] if prelude is None else ["-c", f"{prelude}\nfrom keepnet.cli import main\nmain()"]
    options = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.PIPE,
        "text": True,
    } | options
    with subprocess.Popen([sys.executable, *program, *map(str, arguments)], **options) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_until(condition, pause=0.005):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)


def crawl(site, *flags, start="/", status=0):
    """The output's rows, by path for those on the site."""
    result = cli("crawl", site.origin + start, "-o", "pages.jsonl", *flags, status=status)
    rows = rows_in("pages.jsonl")
    by_path = Crawled((row["url"].removeprefix(site.origin), row) for row in rows)
    assert len(by_path) == len(rows)
    by_path.summary = result.err
    return by_path


class Crawled(dict):
    summary = ""


def check(site, *flags, start="/"):
    """The report's links, by path for those on the site."""
    found = keepnet.check(site.origin + start, all=True, **dict(*flags))
    return {link.url.removeprefix(site.origin): link for link in found.links}


def verdicts(links):
    return {url: f"{link.verdict} {link.reason}" for url, link in links.items() if link.verdict != "ok"}


def rows_in(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def reason_for(url):
    return cli("why", url, "--format", "json").json()[0]["reason"]


def write_files(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def is_gone(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    return True


def segments(store="keepnet-store"):
    return sorted(Path(store).glob("archive/**/*.warc.*"))


def unpacked(path):
    """A file's bytes without compression. A packed segment is read as its specification says, not by our reader."""
    data = Path(path).read_bytes()
    if not str(path).endswith(".zst"):
        return gzip.decompress(data) if str(path).endswith(".gz") else data
    size = int.from_bytes(data[4:8], "little") if data.startswith(b"\x5d\x2a\x4d\x18") else 0
    return zstd.decompress(data, zstd.ZstdDict(zstd.decompress(data[8 : 8 + size])) if size else None)


def records(*paths):
    """(type, URL, record, body as stored), read by another library."""
    found = []
    for path in paths or segments():
        with io.BytesIO(unpacked(path)) if str(path).endswith(".zst") else Path(path).open("rb") as file:
            found += [
                (one.rec_type, one.rec_headers["WARC-Target-URI"], one, one.raw_stream.read())
                for one in ArchiveIterator(file)
            ]
    return found


def everything_in(folder):
    """All bytes under a folder, with segments unpacked."""
    return b"".join(unpacked(path) for path in Path(folder).rglob("*") if path.is_file())


def assert_valid_warc(*paths):
    assert paths
    for path in paths:
        for tool in (["warcio", "check"], ["fastwarc", "check", "-q"]):
            done = subprocess.run(
                [Path(sys.executable).with_name(tool[0]), *tool[1:], path], capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr


def assert_store_is_sound(store="keepnet-store"):
    """Also that other tools can read it, that its files hold no record twice, and that its tallies are true."""
    with keepnet.open(store) as opened:
        assert opened.verify().problems == []
    with Storage(store) as storage, tempfile.TemporaryDirectory() as scratch:
        db, paths = storage.db, []
        for place, name, length in db.rows("SELECT place, name, length FROM segment WHERE length > 0"):
            paths.append(Path(scratch, Path(name).name))
            paths[-1].write_bytes(b"".join(Location(path_of(storage.place, place, name), 0, length).raw()))
        (whole := Path(scratch, "all.warc")).write_bytes(b"".join(map(unpacked, paths)))
        assert_valid_warc(whole)
        ids = [
            record.rec_headers["WARC-Record-ID"]
            for kind, _, record, _ in records(*paths)
            if kind not in ("warcinfo", "request")
        ]
        assert sorted(ids) == sorted(db.column("SELECT warc_id FROM record"))
        for run_id in db.column("SELECT max(id) FROM run GROUP BY crawl_id"):
            counted = Counter(visit.tally_name() for visit in Visits(db, run_id).where("TRUE"))
            listed = f"SELECT outcome, status, error FROM capture c WHERE run_id = ? AND {LISTED}"
            counted.update(ending_name(*row) for row in db.rows(listed, [run_id]))
            assert {
                name: count for name, count in tally_of(db, run_id).items() if not name.endswith(" bytes")
            } == counted


def children_of(pid):
    found = []
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # the thread has ended
            found += map(int, listed.read_text().split())
    return found


def in_every_process(monkeypatch, code):
    """Has each Python process that starts from now on run this first."""
    write_files({"hooks/sitecustomize.py": textwrap.dedent(code)})
    monkeypatch.setenv("PYTHONPATH", str(Path("hooks").absolute()), prepend=os.pathsep)
