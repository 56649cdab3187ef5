"""What sets an alert off, and what does not."""

import pytest
from support.prose import paragraph
from support.running import cli, error_of, write_files
from support.shops import LOOKS, MAINTENANCE, RULE, save_alert
from support.site import links, reply

import keepnet

DROPS = 'when = "new.price < old.price"'


def test_a_month_of_a_shop(shop, hook, any_store):
    save_alert(hook.url, DROPS)
    write_files({"gone.toml": f'[alert.gone]\nrule = "products"\non = ["added", "removed"]\nnotify = "{hook.url}"'})
    cli("apply", "gone.toml")
    changes = {5: ("Rod", 9), 8: ("Net", 11), 12: ("Reel", 25), 20: ("Boots", 45)}
    for day in range(1, 31):
        shop.prices.update([changes[day]] if day in changes else [])
        shop.instead = {11: {"*": reply("Down", 503)}, 15: {"*": MAINTENANCE}}.get(day, {})
        shop.look = "new" if day >= 20 else "old"
        shop.crawl(status=2 if day == 11 else 0)
        if day == 22:
            cli("mend", "products", "--save")
    told = [(one["alert"], one["run"], event["change"], event["key"]) for one in hook.taken for event in one["events"]]
    assert told == [
        ("watch", 5, "changed", "Rod"),
        ("watch", 11, "trouble", None),
        ("watch", 12, "changed", "Reel"),
        ("watch", 15, "trouble", None),
        ("watch", 20, "trouble", None),
        ("watch", 23, "changed", "Boots"),  # on the day of the redesign, and told once the rule can see it
    ]
    assert hook.taken[0] | {"id": ""} == {
        "id": "",
        "alert": "watch",
        "crawl": "shop",
        "run": 5,
        "total": 1,
        "events": [
            {"change": "changed", "key": "Rod", "url": shop.site.url, "old": {"price": 12}, "new": {"price": 9}}
        ],
    }
    replayed = cli("alerts", "watch", "--replay", "--format", "json").json()
    assert [one["run"] for one in replayed] == [5, 11, 12, 15, 20]
    assert replayed[0] == hook.taken[0] and len(hook.taken) == 6


def test_items_come_change_and_go(shop, hook):
    save_alert(hook.url)
    shop.crawl()
    assert hook.taken == []
    shop.prices |= {"Rod": 13, "Creel": 40}
    del shop.prices["Net"]
    assert "Sent to" in shop.crawl().err
    assert len(hook.taken) == 1
    assert sorted(hook.events()) == [("added", "Creel"), ("changed", "Rod"), ("removed", "Net")]
    shop.crawl()
    assert hook.taken == []


def test_an_alert_counts_from_when_it_is_saved(shop, hook):
    for shop.prices["Rod"] in (12, 11, 10):
        shop.crawl()
    save_alert(hook.url)
    shop.prices["Rod"] = 9
    shop.crawl()
    assert [(event["old"], event["new"]) for one in hook.taken for event in one["events"]] == [
        ({"price": 10}, {"price": 9})
    ]


def test_a_field_that_went_empty_is_trouble_once_and_its_values_are_held(shop, hook):
    save_alert(hook.url)
    shop.crawl()
    shop.look, shop.prices["Rod"] = "new price", 9
    assert "price went empty in products" in shop.crawl().err
    assert "keepnet mend products" in hook.taken[0]["events"][0]["message"]
    assert hook.events() == [("trouble", None)]
    del shop.prices["Net"]
    shop.crawl()
    assert hook.events() == [("removed", "Net")]
    cli("mend", "products", "--save")
    shop.crawl()
    assert [event["old"] for event in hook.taken[0]["events"]] == [{"price": 12}]
    assert hook.events() == [("changed", "Rod")]


def test_items_behind_one_maintenance_page_are_not_removed(shop, hook):
    save_alert(hook.url)
    shop.crawl()
    shop.instead, shop.prices["Rod"] = {"/2": MAINTENANCE}, 9
    shop.crawl()
    assert hook.events() == [("trouble", None), ("changed", "Rod")]
    shop.crawl()
    assert hook.events() == []
    shop.instead, shop.prices["Boots"] = {}, 50
    del shop.prices["Line"]
    shop.crawl()
    assert sorted(hook.events()) == [("changed", "Boots"), ("removed", "Line")]


def test_the_last_item_of_a_page_can_be_removed(shop, hook):
    shop.prices = {"Rod": 12, "Reel": 30, "Boots": 60}
    save_alert(hook.url)
    shop.crawl()
    del shop.prices["Boots"]
    shop.crawl()
    assert hook.events() == [("removed", "Boots")]


def test_a_retry_tells_only_what_it_added(shop, hook, any_store):
    shop.site["/extra"] = '<li class="product"><span class="name">Creel</span><span class="price">$1</span>'
    shop.site["/3"], shop.site["/4"] = links("/extra"), "x"
    starts = [shop.site.url + "3", shop.site.url + "4"]
    save_alert(hook.url, f'[alert.pages]\ncrawl = "shop"\non = "removed"\nnotify = "{hook.url}"')
    shop.crawl(*starts)
    shop.prices |= {"Rod": 9, "Boots": 50}
    shop.instead, shop.site["/3"] = {"/2": reply("Down", 503)}, "No more"
    shop.crawl(*starts)
    assert hook.events() == [("removed", shop.site.url + "extra"), ("trouble", None), ("changed", "Rod")]
    shop.instead = {}
    cli("crawl", "--name", "shop", "--retry-failed")
    assert sorted(hook.events()) == [("changed", "Boots"), ("removed", "Creel")]
    shop.crawl(*starts)
    assert hook.events() == []


def test_a_quarantined_run_is_trouble_until_it_is_accepted(shop, hook):
    save_alert(hook.url)
    shop.crawl("--min-items", "8")
    del shop.prices["Net"]
    shop.crawl("--min-items", "8", status=3)
    assert hook.events() == [("trouble", None)]
    cli("accept", "shop")
    assert hook.events() == [("removed", "Net")]


def test_a_first_run_that_failed_is_trouble_and_no_baseline(shop, hook):
    save_alert(hook.url)
    shop.instead = {"*": reply("Down", 503)}
    shop.crawl(status=2)
    assert "HTTP 503" in hook.taken[0]["events"][0]["message"]
    assert hook.events() == [("trouble", None)]
    shop.instead = {}
    shop.crawl()
    assert hook.events() == []


def test_a_login_that_fails_is_trouble(shop, hook):
    save_alert(hook.url)
    shop.crawl("--login-url", shop.site.url + "login", "--login-field", "user=me", status=2)
    assert hook.events() == [("trouble", None)]


def test_pruning_loses_no_change(shop, hook):
    save_alert(hook.url)
    for shop.prices["Rod"] in (12, 11, 10):
        shop.crawl()
        cli("prune", "--older-than", "0s")
    assert hook.events() == [("changed", "Rod")] * 2


def test_a_condition_that_fails_on_some_values_is_trouble(shop, hook):
    save_alert(hook.url, 'on = "changed"\nwhen = "key::INTEGER > 3"')
    shop.crawl()
    shop.prices["Rod"] = 9
    shop.crawl()
    assert "could not be decided" in hook.taken[0]["events"][0]["message"]
    save_alert(hook.url, DROPS)
    shop.crawl()
    assert hook.events() == [("trouble", None), ("changed", "Rod")]


def test_pages_are_compared_by_their_main_content(site, hook):
    def page(text, footer):
        main = "".join(f"<p>{paragraph(seed)}</p>" for seed in range(4))
        return f"<title>Terms</title><main><h1>Terms</h1>{main}<p>{text}</p></main><footer>{footer}</footer>"

    save_alert(hook.url, "when = \"new.text LIKE '%fee%'\"", subject='crawl = "docs"', rule="")
    days = [
        ("There is no fee for returns.", 1),
        ("There is no fee for returns.", 2),
        ("The fee is 5 pounds.", 3),
        ("-", 4),
    ]
    for text, visitors in days:
        site["/"] = page(text, f"{visitors} visitors")
        cli("crawl", site.url, "--name", "docs")
    (message,) = hook.taken
    assert message["run"] == 3
    assert message["events"][0]["old"] == {"title": "Terms", "lines": ["There is no fee for returns."]}
    assert message["events"][0]["new"] == {"title": "Terms", "lines": ["The fee is 5 pounds."]}


def test_links_that_break_and_are_mended(site, hook):
    def check(status):
        cli("check", site.url, "--name", "blog", "--store", "keepnet-store", "--max-retries", "0", status=status)

    site.update({"/": links("/a", "/b"), "/a": "A"})
    assert "no check named blog yet" in save_alert(hook.url, subject='check = "blog"', rule="").err
    check(1)
    assert hook.events() == []
    del site["/a"]
    check(1)
    assert hook.taken[0]["events"][0]["new"] == {
        "reason": "http-404",
        "status": 404,
        "page": site.url,
        "internal": True,
    }
    assert hook.events() == [("added", site.url + "a")]
    site["/"] = reply("Down", 503)
    check(2)
    assert hook.events() == [("trouble", None)]
    site.update({"/": links("/a", "/b"), "/b": "B"})
    check(1)
    assert hook.events() == [("removed", site.url + "b")]


def test_a_file_is_replayed_before_it_is_saved(shop, hook):
    write_files({"rule.toml": RULE, "a.toml": f'[alert.drop]\nrule = "products"\n{DROPS}\nnotify = "{hook.url}"'})
    cli("apply", "rule.toml")
    for shop.prices["Rod"] in (12, 9, 14):
        shop.crawl()
    shown = cli("alerts", "a.toml", "--replay")
    assert "Changed: Rod\n    price: 12 → 9\n" in shown.out and "1 message would" in shown.err
    with keepnet.open() as store:
        assert [one.run for one in store.replay_alerts("a.toml")] == [2]
        assert store.alerts() == []
    assert hook.site.log == []


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('when = "new.prise < old.price"', "when: there is no field prise. Did you mean price?"),
        ('when = "price < 3"', "when: there is no price. It knows change, key, url, and fields such as old.price"),
        ('when = "new.price <"', "when: "),
        ('when = "new.price"', "when: it gives DOUBLE, not true or false"),
        ('when = "count(*) > 1"', "when: "),
        ('when = "true; DROP TABLE events"', "when: "),
        ("when = \"(SELECT count(*) FROM read_text('keepnet.toml')) > 0\"", "when: "),
        ('when = "new.name < old.name"', "when: name is text"),
        ('when = "new.price != null"', "when: nothing is equal or unequal to NULL"),
        ("when = \"change = 'change'\"", "when: change is 'added'"),
        ('on = ["chnaged"]', "on: "),
        ('wen = "true"', "There is no key wen. Did you mean when?"),
        ('secret = "hunter2"', "secret: a secret is not saved"),
        ('notify = "me@example.com"', "notify: address 1: it has no scheme"),
        ('notify = "http://"', "notify: address 1: it is not a URL"),
        ('notify = "pigeon://loft"', "notify: address 1: Apprise can't use this pigeon://"),
        ('notify = "https://me:hunter2@hooks.example/"', "notify: address 1 has a secret"),
        ('notify = "https://hooks.example/?token=hunter2"', "notify: address 1 has a secret"),
        ('notify = "mailto://me:hunter2@mail.example"', "notify: address 1 has a secret"),
        ("notify = []", "notify: give 1 to 50"),
        ('rule = "product"', "rule: there is no rule product. Did you mean products?"),
    ],
)
def test_a_wrong_alert_is_refused_with_its_place(line, said):
    rest = [one for one in ('rule = "products"', 'notify = "https://hooks.example/"') if one[:4] != line[:4]]
    write_files({"k.toml": "\n".join(["[alert.watch]", line, *rest, RULE])})
    error = error_of("apply", "k.toml")
    assert f"k.toml, line 2, [alert.watch]: {said}" in error and "hunter2" not in error
    assert "rule products" not in cli("apply", "k.toml", "--dry-run", status=2).out


def test_a_rule_cannot_lose_what_an_alert_needs(hook):
    save_alert(hook.url, DROPS)
    write_files({"rule.toml": RULE.replace("price = ", "cost = ")})
    assert "[alert.watch]: when: there is no field price" in error_of("apply", "rule.toml")
    assert "keepnet delete watch" in error_of("delete", "products")
    cli("delete", "watch")
    cli("delete", "products")


def test_a_copy_has_the_alerts_and_sends_nothing_again(shop, hook):
    save_alert(hook.url)
    for shop.prices["Rod"] in (12, 9):
        shop.crawl()
    cli("copy", "keepnet-store", "second")
    shop.prices["Net"] = 7
    shop.crawl("--store", "second")
    assert hook.events() == [("changed", "Rod"), ("changed", "Net")]


def test_items_that_move_to_or_from_a_page_that_failed_are_neither_removed_nor_added(shop, hook):
    def page(*names):
        return "".join(LOOKS["old"].format(name=name, price=shop.prices[name]) for name in names) + links("/2", "/3")

    shop.site["/3"] = page("Line")
    shop.instead = {"/": page("Rod", "Reel"), "/2": page("Net", "Float")}
    save_alert(hook.url)
    shop.crawl()
    shop.prices["Net"] = 1
    shop.instead = {"/": page("Rod", "Net"), "/2": reply("Down", 503)}
    shop.crawl()
    assert hook.events() == [("trouble", None), ("changed", "Net")]
    shop.instead["/2"] = page("Reel")
    shop.crawl()
    assert hook.events() == [("removed", "Float")]


def _product(name, price, css="price"):
    return f'<title>{name}</title><nav>Welcome to our fine shop</nav><h1>{name}</h1><b class="{css}">${price}.00</b>'


@pytest.fixture
def detail_pages(shop):
    shop.instead = {"/": links(*(f"/p/{name}" for name in [*shop.prices][:6]))}
    shop.site.update({f"/p/{name}": _product(name, price) for name, price in shop.prices.items()})
    return '[rule.products]\nmatch = "/p/"\nfields.name = "h1"\nfields.price = { css = ".price", type = "number" }\n'


@pytest.mark.parametrize("edit", [("", ""), ("match", 'key = "name"\nmatch'), ("type =", "required = true, type =")])
def test_a_product_s_page_in_maintenance_loses_no_change(shop, hook, detail_pages, edit):
    save_alert(hook.url, rule=detail_pages.replace(*edit))
    shop.crawl()
    shop.site["/p/Rod"] = MAINTENANCE + "<nav>Welcome to our fine shop</nav>"
    for _ in range(2):
        shop.crawl()
    shop.site["/p/Rod"] = _product("Rod", 9)
    shop.crawl()
    events = [event for one in hook.taken for event in one["events"]]
    assert [event["change"] for event in events] == ["trouble", "changed"]
    assert (events[1]["old"]["price"], events[1]["new"]["price"]) == (12, 9)


def test_a_redesign_of_some_pages_is_trouble(shop, hook, detail_pages):
    save_alert(hook.url, DROPS, rule=detail_pages)
    shop.crawl()
    for price in (12, 9):
        shop.site.update({"/p/Rod": _product("Rod", price, "amount"), "/p/Net": _product("Net", 8, "amount")})
        shop.crawl()
    assert hook.events() == [("trouble", None)]
    cli("mend", "products", "--save")
    shop.crawl()
    assert hook.events() == [("changed", shop.site.url + "p/Rod")]


def test_a_small_site_behind_a_maintenance_page_has_not_lost_its_pages(shop, hook, detail_pages):
    save_alert(hook.url, subject='crawl = "shop"', rule="")
    usual = shop.instead
    for shop.instead in (usual, {"/": MAINTENANCE}, usual):
        shop.crawl()
    assert hook.events() == [("trouble", None)]


def test_items_that_share_a_key_on_a_page_are_paired_in_order(shop, hook):
    save_alert(hook.url, DROPS)
    for prices in ((20, 99), (19, 90)):
        shop.instead = {"/": "".join(LOOKS["old"].format(name="Rod", price=price) for price in prices)}
        shop.crawl()
    assert [(one["old"]["price"], one["new"]["price"]) for one in hook.taken[0]["events"]] == [(20, 19), (99, 90)]
