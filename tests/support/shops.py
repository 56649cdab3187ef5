"""A shop that can have a bad day or a new look, and an endpoint that takes its alerts."""

import json
from html import escape

from support.running import cli, write_files
from support.site import reply

PRICES = {"Rod": 12, "Reel": 30, "Net": 8, "Float": 2, "Line": 5, "Boots": 60, "Hook set": 4, "Bait box": 15}
MAINTENANCE = "<title>Back soon</title><h1>We are doing some work on the site</h1>"
RULE = """
[rule.products]
crawl = "shop"
each = "li.product"
key = "name"
[rule.products.fields]
name = "span.name"
price = { css = "span.price", type = "number" }
"""
LOOKS = {
    "old": '<li class="product"><span class="name">{name}</span> <span class="price">${price}.00</span></li>',
    "new": '<div class="card"><b class="amount">${price}.00</b><h2>{name}</h2></div>',
    "new price": '<li class="product"><span class="name">{name}</span> <b class="amount">${price}.00</b></li>',
}


class Shop:
    def __init__(self, site):
        self.site, self.prices, self.look = site, dict(PRICES), "old"
        self.instead = {}  # for a path, or for "*"
        for path in ("/", "/2"):
            site[path] = lambda request: (
                self.instead.get(request.path, self.instead.get("*")) or self._page(request.path)
            )

    def _page(self, path):
        own = [(name, price) for name, price in self.prices.items() if (name not in [*PRICES][:4]) == (path == "/2")]
        items = "".join(LOOKS[self.look].format(name=escape(name), price=price) for name, price in own)
        return f'<title>Shop {path}</title><h1>Tackle</h1><div>{items}</div><a href="/2">More</a>'

    def crawl(self, *flags, status=0):
        return cli("crawl", self.site.url, "--name", "shop", "--max-retries", "0", *flags, status=status)


class Hook:
    def __init__(self, site):
        self.site, self.url, self.status, self.taken = site, site.url + "hook", 200, []
        site["/hook"] = self._take

    def _take(self, request):
        if self.status == 200:
            self.taken.append(json.loads(request.body))
        return reply("", self.status)

    def events(self):
        """Takes what has come since the last call, as (change, key)."""
        taken, self.taken = self.taken, []
        return [(event["change"], event["key"]) for message in taken for event in message["events"]]


def save_alert(address, extra="", subject='rule = "products"', rule=RULE):
    write_files({"keepnet.toml": f"{rule}\n[alert.watch]\n{subject}\nnotify = {json.dumps(address)}\n{extra}\n"})
    return cli("apply", "keepnet.toml")
