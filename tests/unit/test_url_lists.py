"""A list of URLs gives the same ones however a person or a spreadsheet saved it."""

from pathlib import Path

import pytest
from support.running import SAVED_FORMS

from keepnet.errors import UsageError
from keepnet.settings.url_lists import read_list

A, B = "https://a.example/x", "https://b.example/y"


def listed(text, name="list.csv", save=str.encode):
    Path(name).write_bytes(save(text))
    return [entry for _, entry in read_list(name)]


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "table",
    [
        f"url|name\n{A}|First\n{B}|Second",
        f"{A}|Title\n{B}|Other",
        f"Our pages||\nas of March||\n||\n#|Seite|Adresse\n1|Start|{A}\n2|Leer|\n||\n3|Ende|{B}",
        f'sep=|\nName|Link|Image\n"Nets, rods; and\nlines"|"{A}"|https://c.example/1.png\nx|{B}|',
        f"Owner|Logo|Where\nme@a.example|logo.png|{A}\nyou@b.example|logo.png| {B} ",
        f"Our pages\nSeite\n{A}\n{B}",
    ],
)
def test_the_column_of_urls_is_found(table, separator, form, caplog):
    assert listed(table.replace("|", separator), save=SAVED_FORMS[form]) == [A, B]
    assert caplog.text == ""


@pytest.mark.parametrize("text", [f"url,name\n{A},x\n{B},y", f"{A},A title\n{B},x", f"x;{A}\ny;{B}", f"{A}\tx\n{B}"])
def test_a_table_is_known_under_any_name(text):
    assert listed(text, "list.txt") == [A, B]


def test_a_plain_list_keeps_its_commas(caplog):
    urls = [f"{A}/@52.2,21.0,12z", f"{A};v=1?ids=1,2", B]
    assert listed("\n".join(urls), "list.txt") == urls
    assert listed(f'url,name\n"{urls[0]}",x') == urls[:1]
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("text", "entries", "warning"),
    [
        (f"{A},Title", [f"{A},Title"], "add the heading url,name"),
        (f"from,to\n{A},{B}", [A], "column 1 was taken"),
        (f"wiki\n{A}", [A], "took 'wiki' for a heading"),
    ],
)
def test_what_could_be_read_two_ways_is_said(text, entries, warning, caplog):
    assert listed(text, "list.txt") == entries
    assert warning in caplog.text


def test_a_cell_that_is_no_url_is_named():
    with pytest.raises(UsageError, match="line 3: 'Total' is not a URL"):
        listed(f"url,visits\n{A},3\nTotal,3")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    assert listed(f"{A}/café€", save=lambda text: text.encode(encoding)) == [f"{A}/café€"]
