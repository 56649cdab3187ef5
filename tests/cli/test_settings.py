from pathlib import Path

import pytest
from support.running import SAVED_FORMS, cli, crawl, error_of, write_files
from support.site import links

URL = "http://127.0.0.1:1/"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--dept", "2"], "--depth"),
        (["--depth", "-1"], "--depth: can't use '-1'"),
        (["--rate", "fast"], "5/s"),
        (["--rate", "0"], "or off"),
        (["--timeout", "soon"], "30s"),
        (["--max-size", "big"], "10MB"),
        (["--include", "*.html"], ".* and not *"),
        (["--with", "txet"], "Did you mean text?"),
        (["--header", "nothing"], "'Name: value'"),
        (["--header", "A: b\r\nC: d"], "one line"),
        (["--name", "a.b"], "no dots"),
        (["--encoding", "martian"], "--encoding"),
        (["--content-selector", "a["], "--content-selector"),
        (["--cacert", "nowhere.pem"], "nowhere.pem"),
        (["--input-file", "nowhere.txt"], "nowhere.txt"),
        (["--config", "nowhere.toml"], "nowhere.toml"),
        (["-o", "no/folder.jsonl"], "no folder"),
        (["-o", "pages.csv"], "keepnet export"),
        (["--store", "mysql://me:secret@db/x"], "can't be at mysql://. Name"),
        (["--convert-links"], "--mirror"),
        (["--login-url", URL], "--login-field"),
        (["--wait-for", "h1"], "--render"),
        (["-A", "Mozilla/5.0 (X11; Linux)"], "--user-agent"),
        (["-X", "POST"], "not a method"),
        (["-H", "Accept: text/html"], "--header"),
        (["--accept", "200,429"], "--accept-status"),
        (["http://"], "not a URL"),
        (["mailto:a@x.test"], "http://"),
    ],
)
def test_bad_input_gets_one_message_and_makes_nothing(arguments, words):
    assert words in error_of("crawl", URL, *arguments)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_list_of_urls_as_people_save_it(site, form):
    site["/"] = "home"
    text = f'URL,\n# ours\n{site.url}  # home\n{site.url},,\n"{site.url.upper()}a"\n{site.url}\n'
    write_files({"urls.txt": SAVED_FORMS[form](text)})
    cli("crawl", "--input-file", "urls.txt")
    cli("crawl", "--input-file", "-", stdin=SAVED_FORMS[form](text))
    assert site.requested == ["/", "/", "/a", "/a"]


def test_a_bad_line_is_named():
    write_files({"urls.txt": f"{URL}\n\nnot a url\n"})
    assert "urls.txt, line 3" in error_of("crawl", "--input-file", "urls.txt")


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_flags_beat_the_file(site, form):
    site.update({"/": links("/a"), "/a": links("/b")})
    text = f'[crawl]\nuser-agent = "Mine"\n[crawl.s]\nurls = ["{site.url}"]\nDepth = 1\n'
    text += 'max_size = "1mb"\n[check]\nexclude = "/b"\n'
    write_files({"keepnet.toml": SAVED_FORMS[form](text)})
    assert len(cli("crawl", "--name", "s", "-o", "-").rows()) == 2
    assert len(crawl(site, "--name", "s", "--depth", 0)) == 1
    assert site.log[0].headers["user-agent"] == "Mine"
    cli("check", site.url)


def test_an_unknown_key_suggests_the_nearest():
    write_files({"keepnet.toml": "[crawl.s]\n\nmax-page = 3\n"})
    assert "keepnet.toml, line 3, [crawl.s]: There is no setting max-page. Did you mean max-pages?" in error_of(
        "crawl", URL, "--name", "s"
    )


def test_where_the_store_is(site, monkeypatch):
    site["/"] = "home"
    cli("crawl", site.url, "--store", "none")
    assert list(Path().iterdir()) == []
    assert "no store" in error_of("status")
    monkeypatch.setenv("KEEPNET_STORE", "from variable")
    cli("crawl", site.url)
    cli("--store", "before", "crawl", site.url, "--min-pages", 2, status=3)
    assert sorted(path.name for path in Path().iterdir()) == ["before", "from variable"]
