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
_STYLE = "body{font:16px/1.5 system-ui;max-width:40rem;margin:2rem auto}nav a{margin-right:1em}.price{float:right}"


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
    items = "".join(
        f'<li><a href="/shop/item/{index}"><span class="name">{PRODUCTS[index]}</span></a> '
        f'<span class="price">${price_of(index, day):.2f}</span></li>\n'
        for index in range((number - 1) * _ON_A_PAGE, number * _ON_A_PAGE)
    )
    onward = f'<a rel="next" href="/shop/?page={number + 1}">Next</a>' if number * _ON_A_PAGE < len(PRODUCTS) else ""
    return page_of(f"Shop, page {number}", f'<div id="listtable"><ul>\n{items}</ul></div>{onward}')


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
