"""The sample shop's products again, behind each way of paging. No page links here."""

import json
import re
from base64 import urlsafe_b64encode
from html import escape
from typing import Any
from urllib.parse import parse_qsl

from keepnet.demo.site import PRODUCTS, Reply, page_of, price_of

_ON_A_PAGE = 10
_CURSORS = [urlsafe_b64encode(f"at:{index}".encode()).decode() for index in range(len(PRODUCTS))]
_LOADER = """<ul></ul><button id="more">Load more</button><script>
let next = "/api/products";
async function load() {
  const url = next;
  next = null;
  if (!url) return;
  const answer = await (await fetch(url)).json();
  for (const one of answer.results) document.querySelector("ul").insertAdjacentHTML("beforeend",
    `<li style="height: 6em"><span class="name">${one.name}</span> <span class="price">$${one.price}</span></li>`);
  next = answer.next;
  more.hidden = !next;
}
more.onclick = load;
new IntersectionObserver(([seen]) => scrollY && seen.isIntersecting && load()).observe(more);
load();
</script>"""


def paged_reply(target: str, body: str | None, day: int) -> Reply | None:
    """Answers a GET, or a POST of this body, if it is for one of these pages."""
    path, _, query = target.partition("?")
    given = dict(parse_qsl(query))
    if path == "/api/products":
        start = _start_of(given)
        found, after = _products(start, day)
        following = after and f"/api/products?page={start // _ON_A_PAGE + 2}"
        return _json({"count": len(PRODUCTS), "next": following, "next_cursor": after, "results": found})
    if path == "/api/feed":
        found, after = _products(_start_of(given), day)
        return _json(found)._replace(link=after and f'</api/feed?cursor={after}>; rel="next"')
    if path == "/graphql" and body is not None:  # which has one answer, whatever the query asks for
        found, after = _products(_start_of({"cursor": "".join(re.findall(r'"after":\s*"(.*?)"', body))}), day)
        return _json({"data": {"products": {"nodes": found, "pageInfo": {"endCursor": after}}}})
    if path == "/search":
        return _search(dict(parse_qsl(body or "", keep_blank_values=True)), day)
    return page_of("Catalogue", _LOADER) if path == "/catalogue" else None


def _start_of(given: dict[str, str]) -> int:
    numbers = {name: int(value) for name, value in given.items() if re.fullmatch("[0-9]{1,9}", value)}
    if given.get("cursor") in _CURSORS:
        return _CURSORS.index(given["cursor"])
    return numbers.get("offset", max(0, numbers.get("page", 1) - 1) * _ON_A_PAGE)


def _products(start: int, day: int) -> tuple[list[dict[str, Any]], str | None]:
    """Gives a page of them, and the cursor of the next."""
    end = min(start + _ON_A_PAGE, len(PRODUCTS))
    found = [
        {"name": PRODUCTS[one], "price": price_of(one, day), "url": f"/shop/item/{one}"} for one in range(start, end)
    ]
    return found, _CURSORS[end] if end < len(PRODUCTS) else None


def _search(given: dict[str, str], day: int) -> Reply:
    words, start = given.get("q", ""), _start_of(given)
    hits = [index for index, name in enumerate(PRODUCTS) if "q" in given and words.lower() in name.lower()]
    rows = "".join(
        f'<li><a href="/shop/item/{index}"><span class="name">{PRODUCTS[index]}</span></a> '
        f'<span class="price">${price_of(index, day):.2f}</span></li>\n'
        for index in hits[start : start + _ON_A_PAGE]
    )
    onward = f'<button name="page" value="{start // _ON_A_PAGE + 2}">Next</button>' * (len(hits) > start + _ON_A_PAGE)
    return page_of(
        "Search", f'<form method="post"><input name="q" value="{escape(words)}"><ul>{rows}</ul>{onward}</form>'
    )


def _json(data: object) -> Reply:
    return Reply(200, json.dumps(data), "application/json")
