"""The rule editor's steps, without a browser. Each test reads the rows of the rule's text, as a scrape gives them."""

import pytest
from support.running import write_files
from support.stored import import_pages

import keepnet
from keepnet.api.resources import editing, pages, rules
from keepnet.learning.editor import FieldRow, Step
from keepnet.learning.offers import offers_on
from keepnet.page.display import elements_of
from keepnet.scraping.choosing import rule_in_text
from keepnet.store.reading.pages import stored

ORIGIN = "https://shop.test/"
NAMES = ("Ash rod", "Birch float", "Cane pole", "Deal box")


class Editing:
    def __init__(self, store, path):
        self.store, self.state = store, None
        self.open(path)

    def open(self, path):
        (self.page,) = (one for one in self.store.pages() if one.url == ORIGIN + path)

    def take(self, action, selector=None, index=0, **given):
        if state := self.state:
            given = {key: getattr(state, key) for key in ("text", "picks", "scope", "selected", "element")} | given
        if selector:
            document = stored(self.page).body.document()
            given["element"] = elements_of(document).index(document.tree.select(selector)[index])
        self.state, _ = editing.take(self.store, Step(pages.id_of(self.page), action, **given))
        return self

    def click(self, *selectors, index=0):
        for selector in selectors:
            self.take("click", selector, index)
        return self

    def rows(self):
        write_files({"rule.toml": self.state.text})
        return [tuple(row[field.name] for field in self.state.fields) for row in self.store.scrape("rule.toml")]


@pytest.fixture
def edit(tmp_path):
    with keepnet.open(create=True) as store:

        def start(markup, **others):
            import_pages(store, tmp_path, {ORIGIN + path: own for path, own in ({"list": markup} | others).items()})
            return Editing(store, "list")

        yield start


def each(template, names=NAMES, start=1):
    return "".join(
        template.format(name=name, n=n, stripe=("odd", "even")[n % 2]) for n, name in enumerate(names, start)
    )


LISTS = {
    "table": "<table><tr><th>Name<th>Size</tr>" + each("<tr><td><u>{name}</u><td><i>{n} m</i></tr>"),
    "no headings": "<table>" + each("<tr><td><u>{name}</u><td><i>{n} m</i></tr>"),
    "cards": each("<div class=card><p>New<p><u>{name}</u><p><i>{n} m</i></div>"),
    "stripes": "<ul>" + each("<li class={stripe}><u>{name}</u> <i>{n} m</i>"),
    "groups": "<ul>"
    + "".join(
        f"<li>Group<ul>{each('<li><u>{name}</u> <i>{n} m</i>', NAMES[at : at + 2], at + 1)}</ul>" for at in (0, 2)
    ),
    "ids": each("<article><u id=title-{n}>{name}</u> <i id=size-{n}>{n} m</i></article>"),
    "terms": "<dl>" + each("<dt><u>{name}</u><dd><i>{n} m</i>"),
}


@pytest.mark.parametrize("index", [0, 2])
@pytest.mark.parametrize("kind", LISTS)
def test_a_click_in_any_item_finds_every_item(edit, kind, index):
    rows = edit(LISTS[kind]).click("u", "i", index=index).rows()
    assert rows == [(name, f"{n} m") for n, name in enumerate(NAMES, 1)]


def test_a_value_does_not_go_by_the_words_beside_its_example(edit):
    markup = "<ul>" + each("<li><span>{name}:</span> <span>{n}.25</span>")
    assert edit(markup).click("span:first-child", "span + span", index=1).rows()[::3] == [
        ("Ash rod:", 1.25),
        ("Deal box:", 4.25),
    ]


def test_a_later_sale_does_not_give_the_old_price(edit, tmp_path):
    card = "<div class=card><h2>{name}</h2>{}<span class=price>${n}.50</span></div>"
    editor = edit(each(card.replace("{}", ""))).click("h2", ".price")
    for day, old in enumerate(("<del><span class=price>$90</span></del>", "<span class='price old'>$90</span>"), 2):
        import_pages(editor.store, tmp_path, {ORIGIN + "list": each(card.replace("{}", old))}, day=day)
        write_files({"rule.toml": editor.state.text})
        first, *_ = items = editor.store.scrape("rule.toml")
        assert (first["price"], "old price" in str(items.health.warnings)) == ((1.5, False), (90, True))[day - 2]


def test_a_missing_price_is_not_taken_from_a_related_product(edit):
    page = "<h1>{name}</h1><div class=buy><span class=price>${n}</span></div><aside>Glue <span class=price>$99</span>"
    pages = {f"item/{n}": each(page, [name], n) for n, name in enumerate(NAMES * 2, 1)}
    editor = edit("<h1>All</h1>", **pages | {"item/8": pages["item/8"].replace("<span class=price>$8</span>", "Sold")})
    editor.open("item/2")
    assert [price for _, price in editor.click("h1", ".price").rows()] == [*range(1, 8), None]


@pytest.mark.parametrize("odd", ["<b>Odd</b>", "<b>Odd</b><span>Sponsored</span><span>Maker 9</span>"])
def test_an_item_with_a_part_more_or_less_shifts_no_value(edit, odd):
    item = "<li><b>{name}</b><span>Maker {n}</span><span>${n}</span><span>In stock</span>"
    editor = edit(f"<ul>{each(item, NAMES * 2)}<li>{odd}<span>$9</span><span>In stock</span>")
    rows = editor.click("b", "span:nth-of-type(2)", "span:nth-of-type(3)").rows()
    assert [row[1:] for row in rows] == [(n, "In stock") for n in range(1, 10)]


def test_two_cards_are_a_list(edit):
    markup = each("<div class=card><h2>{name}</h2><p class=price>${n}.50</div>", NAMES[:2])
    assert edit(markup).click("h2", ".price").rows() == [("Ash rod", 1.5), ("Birch float", 2.5)]


@pytest.mark.parametrize("order", [("h1", ".price"), (".price", "h1"), ("td", "h1")])
def test_a_single_product_is_one_row_on_each_page_like_it(edit, order):
    template = """<nav><a href=/>Home</a> <a href=/a>About</a></nav><main><h1>{name}</h1><p>Made by hand.
        <p class=price>${n}.50<p>Sent in a day.
        <table><tr><th>Weight:<td>{n} kg<tr><th>Length:<td>2 m<tr><th>Wood:<td>Ash"""
    editor = edit("<h1>All</h1>", **{f"item/{n}": each(template, [name], n) for n, name in enumerate(NAMES, 1)})
    editor.open("item/2")
    values = [{"h1": name, ".price": n + 0.5, "td": f"{n} kg"} for n, name in enumerate(NAMES, 1)]
    assert editor.click(*order).rows() == [tuple(map(one.get, order)) for one in values]
    assert not editor.state.is_list


def test_a_link_a_parent_an_image_and_what_lies_outside_the_items(edit):
    item = "<li><img data-src=/{n}.png src='data:,'><a href=/item/{n}><span>{name}</span></a> <p><b>{n}</b> in stock"
    editor = edit("<h1>Rods</h1><ul>" + each(item)).click("span", index=1).take("link")
    editor.click("b", index=1).take("parent").click("img", "h1")
    assert editor.rows()[2] == ("Cane pole", ORIGIN + "item/3", "3 in stock", ORIGIN + "3.png", "Rods")
    assert len(editor.click("span", index=3).state.fields) == 5, "a second click on a field only selects it"


def test_a_second_example_widens_the_list_or_makes_a_field_one(edit):
    item = (
        "<div class={}><h2>{{name}}</h2><p class=price>${{n}}</p><i>tag a{{n}}</i> <i>tag b{{n}}</i> <i>tag c</i></div>"
    )
    markup = (
        f"<section>{each(item.format('sale'), NAMES[:2])}</section><ul>{each(item.format('new'), NAMES[2:], 3)}</ul>"
    )
    editor = edit(markup).click("h2")
    assert len(editor.rows()) == 2
    assert editor.take("example", "h2", 3).rows() == [(name,) for name in NAMES]
    assert editor.click("i").take("example", "i", 1).rows()[3] == ("Deal box", ["tag a4", "tag b4", "tag c"])


TABLES = """<table><tr><th>Class<th>Code<th>Bytes<th>Size<th>Since
    <tr><td rowspan=2>Success<td>00000<td>0..47<td>1,200<td>9.6
    <tr><td>01000<td>48..95<td>34<td>9.10
    <tr><td>Warning<td>22003<td>96<td>5<td>10.1<tfoot><tr><td colspan=3>Total<td>1,239<td></table>
    <table><tr><th>Other<th>Thing<tr><td>a<td>b<tr><td>c<td>d</table>"""


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_table_keeps_its_columns_its_codes_and_to_itself(edit, is_whole):
    editor = edit("<html lang=en>" + TABLES, other=TABLES)
    editor.click("td").take("table") if is_whole else editor.click(*(f"td:nth-child({n})" for n in range(1, 6)))
    assert editor.rows() == [
        ("Success", "00000", "0..47", 1200, "9.6"),
        ("Success", "01000", "48..95", 34, "9.10"),
        ("Warning", "22003", "96", 5, "10.1"),
    ]
    assert [field.name for field in editor.state.fields] == ["class", "code", "bytes", "size", "since"]


def test_the_scope_is_this_page_or_those_like_it_or_the_crawl(edit):
    markup = "<ul>" + each("<li class=product><b>{name}</b> <i>${n}</i>")
    blog = "<main><h1>News</h1><article><h2>Pike</h2><p>A <a href=/>word</a><blockquote>Or <em>two</em></blockquote>"
    blog += "</article></main><aside><h3>Bought with it</h3>" + markup.partition("<i>$2")[0]
    editor = edit(markup, **{"list?page=2": markup, "blog/post": blog}).click("b")
    assert [len(editor.take("scope", scope=scope).rows()) for scope in ("like", "page", "crawl")] == [8, 4, 10]


def test_fields_are_renamed_typed_keyed_and_removed(edit):
    editor = edit(LISTS["cards"]).click("u", "i", "p")
    first, second, _ = (field.name for field in editor.state.fields)
    editor.take("fields", fields=[FieldRow("rod", is_key=True, was=first), FieldRow("metres", "integer", was=second)])
    assert (editor.rows()[1], rule_in_text(editor.state.text).key) == (("Birch float", 2), ("rod",))
    with pytest.raises(keepnet.UsageError, match="name of its own"):
        editor.take("fields", fields=[FieldRow("rod"), FieldRow("rod", was="metres")])


def test_products_articles_and_tables_are_offered(edit):
    product = '{"@type": "Product", "name": "Ash rod", "offers": {"price": "12.50", "priceCurrency": "EUR"}}'
    article = "<article><h1>Rods</h1>" + "<p>An ash rod bends well, and it lasts for many years on the river.</p>" * 12
    editor = edit(f'<script type="application/ld+json">{product}</script>{article}</article>{TABLES}')
    assert [offer.kind for offer in offers_on(editor.page)] == ["product", "article", "table", "table"]
    assert editor.take("offer", value="product").rows()[0][:3] == ("Ash rod", 12.5, "EUR")


def test_a_list_is_offered_where_no_product_is_marked_up(edit):
    editor = edit("<ul>" + each("<li><a href=/item/{n}>{name}</a> <span class=price>${n}.50</span>"))
    assert [offer.kind for offer in offers_on(editor.page)] == ["list"]
    assert editor.take("offer", value="list").rows()[3] == ("Deal box", 4.5, ORIGIN + "item/4")


def test_clicks_after_a_redesign_fill_the_fields_that_went_empty(edit):
    old = "<ul>" + each("<li><b>{name}</b> <i>${n}.25</i>")
    editor = edit(each("<div class=card><h2>{name}</h2><span class=amount>${n}.50</span></div>"), old=old)
    text = "[rule.items]\neach = 'li'\n[rule.items.fields]\nrod = 'b'\nprice = { css = 'i', type = 'number' }"
    editor.take("show", text=text).take("click", "h2", 1, selected="rod").click("span")
    assert editor.rows()[3::4] == [("Deal box", 4.5), ("Deal box", 4.25)]


def test_a_saved_rule_opens_on_a_page_where_it_finds_something(edit):
    editor = edit("<h1>Home</h1>", **{f"page/{n}": "<p>Nothing" for n in range(40)}, last="<p class=price>$5")
    saved = rules.save(editor.store, rule_in_text("[rule.prices.fields]\nprice = '.price'"))
    assert editing.pages_for(editor.store, None, saved, None)[0].url == ORIGIN + "last"
