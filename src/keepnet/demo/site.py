"""The sample site's pages: a blog with broken links, a shop whose prices move, and a list of trending repositories."""

import random
from typing import NamedTuple

_THINGS = ("Landing net", "Cork float", "Fly reel", "Tackle box", "Bait bucket", "Wading boots", "Rod rest", "Keepnet")
PRODUCTS = tuple(f"{thing}, {size}" for thing in _THINGS for size in ("small", "medium", "large"))
_ON_A_PAGE = 8
_POSTS = {
    "first-cast": 'Start with the <a href="/blog/knots#palomar">Palomar knot</a> and a <a href="/shop/">good net</a>.',
    "knots": '<h2 id="palomar">Palomar</h2><h2 id="clinch">Clinch</h2>\n'
    'Back to the <a href="/blog/first-cats">first cast</a>.',
    "river-notes": 'Tie a <a href="/blog/knots#clinche">clinch knot</a>. <img src="/images/weir.png" alt="The weir">',
    "winter": 'See the <a href="/blog/old-notes">notes from the river</a>,\n'
    'or <a href="https://example.com/">go elsewhere</a>.',
}
_REPOSITORIES = (
    "sample/reel",
    "sample/tide-tables",
    "demo/hook",
    "demo/line-parser",
    "example/sinker",
    "example/float",
)
REDESIGNED = range(30, 100)  # the days on which the shop has its other look
_STYLE = """\
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2933; max-width: 44rem; margin: 0 auto; padding: 0 1rem 3rem }
a { color: #0b6b5d }
nav { display: flex; gap: 1.5rem; padding: 1rem 0; border-bottom: 2px solid #0b6b5d }
nav a, li a, .card a { text-decoration: none; font-weight: 600 }
#listtable ul { list-style: none; padding: 0 }
#listtable li { display: flex; justify-content: space-between; padding: .6rem 0; border-bottom: 1px solid #dde3e8 }
.price, .amount { font-variant-numeric: tabular-nums }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(12rem, 1fr)); gap: 1rem; margin: 1rem 0 }
.card { border: 1px solid #dde3e8; border-radius: .5rem; padding: 1rem }
.card h2 { font-size: 1rem; margin: 0 }
.card p { margin: 0 0 .25rem; font-size: 1.25rem }
.card del { color: #616e7c; font-size: 1rem }
"""


class Reply(NamedTuple):
    status: int
    body: str = ""
    media_type: str = "text/html"
    location: str | None = None
    link: str | None = None


def price_of(product: int, day: int) -> float:
    """Gives a product's price on a day. Each price moves every third day, and they take turns."""
    return round((8 + 3 * product) * random.Random(f"{product} {(day + product) // 3}").uniform(0.8, 1.2), 2)


def reply_to(target: str, day: int) -> Reply:
    path, _, query = target.partition("?")
    name = path.rpartition("/")[2]
    if path == "/":
        return page_of("Home", "A made-up site to try Keepnet on. <a href='/private/'>Staff only</a>")
    if path == "/robots.txt":
        return Reply(200, "User-agent: *\nDisallow: /private/\n", "text/plain")
    if path == "/style.css":
        return Reply(200, _STYLE, "text/css")
    if path == "/blog/":
        return page_of("Blog", "".join(f'<p><a href="/blog/{slug}">{_title(slug)}</a></p>\n' for slug in _POSTS))
    if path == "/blog/old-notes":
        return Reply(301, location="/blog/river-notes")
    if path == f"/blog/{name}" and name in _POSTS:
        return page_of(_title(name), _POSTS[name])
    if path == "/shop/" and query in ("", "page=2", "page=3"):
        return _shop(int(query[-1:] or 1), day)
    if path == f"/shop/item/{name}" and name in map(str, range(len(PRODUCTS))):
        return page_of(PRODUCTS[int(name)], "Made to last, and sold nowhere.")
    if path == "/trending":
        return _trending(day)
    return page_of("Not found", "There is no such page.")._replace(status=404)


def _shop(number: int, day: int) -> Reply:
    products = range((number - 1) * _ON_A_PAGE, number * _ON_A_PAGE)
    if day in REDESIGNED:
        listing = '<section class="cards">\n' + "".join(_card(index, day) for index in products) + "</section>"
    else:
        listing = '<div id="listtable"><ul>\n' + "".join(_list_item(index, day) for index in products) + "</ul></div>"
    onward = f'<a rel="next" href="/shop/?page={number + 1}">Next</a>' if number * _ON_A_PAGE < len(PRODUCTS) else ""
    return page_of(f"Shop, page {number}", listing + onward)


def _list_item(product: int, day: int) -> str:
    return (
        f'<li><a href="/shop/item/{product}"><span class="name">{PRODUCTS[product]}</span></a> '
        f'<span class="price">${price_of(product, day):.2f}</span></li>\n'
    )


def _card(product: int, day: int) -> str:
    price, before = price_of(product, day), price_of(product, day - 1)
    struck = f"<del>${before:.2f}</del> " * (price < before)
    return (
        f'<article class="card"><p>{struck}<b class="amount">${price:.2f}</b></p>'
        f'<h2><a href="/shop/item/{product}">{PRODUCTS[product]}</a></h2></article>\n'
    )


def _trending(day: int) -> Reply:
    gains = sorted(((random.Random(f"{name} {day}").randint(5, 1500), name) for name in _REPOSITORIES), reverse=True)
    return page_of(
        "Trending repositories",
        "".join(
            f'<article class="repo"><h2>{name}</h2>'
            f'<span class="language">{("Python", "Rust", "Go")[len(name) % 3]}</span> '
            f'<span class="stars">{gain:,} stars today</span></article>\n'
            for gain, name in gains
        ),
    )


def _title(slug: str) -> str:
    return slug.replace("-", " ").capitalize()


def page_of(title: str, main: str) -> Reply:
    return Reply(
        200,
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title>\n'
        '<link rel="stylesheet" href="/style.css">\n'
        '<nav><a href="/">Home</a> <a href="/blog/">Blog</a> '
        '<a href="/shop/">Shop</a> <a href="/trending">Trending</a></nav>\n'
        f"<main><h1>{title}</h1>\n{main}\n</main></html>\n",
    )
