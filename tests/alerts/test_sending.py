"""Messages on their way: webhooks, mail, endpoints that are down, kills, servers and workers."""

import asyncio
import hashlib
import hmac
import json
import os
import random
import threading
import time
from email import message_from_bytes, policy

import pytest
from aiosmtpd.smtp import SMTP
from support.admin import serving
from support.running import cli, everything_in, process, wait_until
from support.shops import save_alert
from support.site import hang, redirect
from support.workers import Worker, wait_for_workers

import keepnet
from keepnet.alerts import channels
from keepnet.api import alerting
from keepnet.store.storage import Storage


@pytest.fixture
def mailbox():
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    box, loop = Mailbox(), asyncio.new_event_loop()
    server = loop.run_until_complete(loop.create_server(lambda: SMTP(box, hostname="localhost"), "127.0.0.1", 0))
    box.address = f"mailto://127.0.0.1:{server.sockets[0].getsockname()[1]}?from=k@shop.example&to=me@shop.example"
    (thread := threading.Thread(target=loop.run_forever)).start()
    yield box
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    server.close()
    loop.close()


def drop(shop, price=9):
    shop.prices["Rod"] = price
    return shop.crawl()


def test_a_webhook_is_signed_and_its_secrets_stay_out(shop, hook, monkeypatch):
    hook.site["/robots.txt"] = "User-agent: *\nDisallow: /"
    monkeypatch.setenv("HOOK", hook.url.replace("//", "//me:hunter2@"))
    monkeypatch.setenv("KEY", "swordfish")
    save_alert("env:HOOK", 'secret = "env:KEY"')
    said = shop.crawl().err + drop(shop).err + cli("alerts").out
    (request,) = hook.site.log
    assert (
        request.headers["x-keepnet-signature"]
        == "sha256=" + hmac.new(b"swordfish", request.body, hashlib.sha256).hexdigest()
    )
    assert request.headers["authorization"] == "Basic bWU6aHVudGVyMg=="
    assert request.headers["content-type"] == "application/json"
    for secret in ("hunter2", "swordfish"):
        assert secret not in said and secret.encode() not in everything_in("keepnet-store")


def test_a_dead_endpoint_fails_no_crawl_and_gets_each_message_later(shop, hook, any_store):
    save_alert(hook.url)
    shop.crawl()
    hook.status = 500
    assert "it answered HTTP 500. It will be tried again" in drop(shop).err
    drop(shop, 8)
    for command in ("status", "alerts"):
        assert f"watch: 2 messages not yet sent to {hook.url}: it answered HTTP 500 (2 attempts)" in cli(command).out
    assert cli("status", "--format", "json").json()["alerts"][0]["waiting"][0]["messages"] == 2
    cli("alerts", "--send", status=2)
    hook.status = 200
    cli("crawl")
    assert [one["run"] for one in hook.taken] == [2, 3]
    assert {json.loads(one.body)["id"] for one in hook.site.log} == {one["id"] for one in hook.taken}
    assert "2 messages sent" in cli("alerts").out and "not yet" not in cli("status").out


def test_a_server_backs_off(shop, hook, monkeypatch):
    save_alert(hook.url)
    shop.crawl()
    hook.status, waits = 500, []
    now = keepnet.clock.now()
    monkeypatch.setattr(keepnet.clock, "now", lambda: now)
    with Storage(None) as storage:
        drop(shop)
        for _ in range(12):
            assert not alerting.has_work(storage) and alerting.dispatch(storage, unattended=True) == []
            due = round(alerting.statuses(storage, None)[0].waiting[0].next_try.timestamp() * 1000)
            waits.append((due - now) // 1000)
            now = due
            assert alerting.has_work(storage) and len(alerting.dispatch(storage, unattended=True)) == 1
    assert waits == [5, 10, 20, 40, 80, 160, 320, 640, 1280, 2560, 3600, 3600]


def test_one_address_holds_no_other_back(shop, hook, dead_url, monkeypatch):
    monkeypatch.setattr(channels, "_TIMEOUT", 2)
    hook.site.update({"/slow": hang, "/moved": redirect("/hook")})
    save_alert([dead_url, hook.site.url + "slow", hook.site.url + "moved", "env:NOT_SET", hook.url])
    shop.crawl()
    said = drop(shop).err
    assert hook.events() == [("changed", "Rod")]
    assert said.count("It will be tried again") == 4 and "NOT_SET is not set" in said and "a redirect" in said


def test_what_waits_goes_to_an_address_that_was_put_right(shop, hook, dead_url):
    save_alert(dead_url)
    shop.crawl()
    drop(shop)
    save_alert(hook.url)
    cli("alerts", "--send")
    assert hook.events() == [("changed", "Rod")]


def test_mail_has_the_values_and_a_link_as_text(shop, mailbox):
    name = "<b>Creel</b> & <script>x</script>"
    save_alert(mailbox.address)
    shop.crawl()
    shop.prices[name] = 40
    drop(shop)
    (mail,) = mailbox
    assert mail["Subject"] == "watch: 1 changed, 1 added in shop" and mail["To"] == "me@shop.example"
    text = mail.get_body(["plain"]).get_content().replace("\r\n", "\n")
    assert f"Changed: Rod\n  price: 12 → 9\n  {shop.site.url}\n" in text and name in text
    assert not any(part.get_content_type() == "text/html" for part in mail.walk())
    cli("alerts", "watch", "--test")
    assert "A sample" in mailbox[1].get_body(["plain"]).get_content()


def test_chat_gets_no_mention_from_a_page(shop, hook):
    save_alert(hook.url.replace("http", "json"))
    shop.crawl()
    shop.prices["@everyone <!channel> [win](https://evil.example)"] = 1
    shop.crawl()
    text = hook.taken[0]["message"]
    assert "everyone" in text and not any(mark in text for mark in ("@everyone", "<!channel", "]("))


def test_a_test_that_fails_says_why(hook, dead_url):
    save_alert([hook.url, dead_url, dead_url.replace("http", "json")])
    assert cli("alerts", "--test", status=2).err.count("was not sent") == 2
    assert hook.taken[0]["crawl"] == "test"


def test_a_message_is_bounded(shop, hook):
    save_alert(hook.url)
    shop.crawl()
    shop.prices |= {f"{number} {'long ' * 1000}": 1 for number in range(400)}
    shop.crawl()
    assert hook.taken[0]["total"] == 400 and 20 < len(hook.taken[0]["events"]) <= 100
    assert len(hook.site.log[0].body) < 256_000
    with keepnet.open() as store:
        (message,) = store.replay_alerts()
    assert len(message.text) < 2000 and "more. Run 2 of shop." in message.text


def test_alerts_are_sent_from_within_an_event_loop(shop, hook):
    async def in_a_notebook():
        with keepnet.open() as store:
            return store.test_alerts()

    save_alert(hook.url)
    assert [one.error for one in asyncio.run(in_a_notebook())] == [None]


_DIE = """
import os, sys
def count(frame, event, arg, left=[{calls}]):
    if "alert" in frame.f_code.co_filename and frame.f_code.co_name != "<module>":
        left[0] -= 1
        if left[0] < 0:
            os.kill(os.getpid(), 9)
sys.setprofile(count)
"""


def assert_each_once(hook, prices):
    by_id = {one["id"]: one for one in hook.taken}
    assert all(one == by_id[one["id"]] for one in hook.taken)
    assert [event["new"]["price"] for one in by_id.values() for event in one["events"]] == prices


@pytest.mark.slow
@pytest.mark.parametrize("any_store", ["sqlite+folder", "postgres+folder"], indirect=True)
def test_kills_lose_nothing_and_decide_nothing_twice(shop, hook, any_store):
    chance, kills = random.Random(os.environ.get("KEEPNET_SEED", "1")), 0
    prices = list(range(900, 900 - int(os.environ.get("KEEPNET_KILLS", "12")), -1))
    shop.prices["Rod"] = 1000
    save_alert(hook.url, 'when = "new.price < old.price"')
    shop.crawl()
    for number, shop.prices["Rod"] in enumerate(prices, 2):
        with process("crawl", "--name", "shop", prelude=_DIE.format(calls=chance.randrange(1200))) as child:
            kills += child.wait() == -9
        last = cli("status", "--format", "json").json()["crawls"][0]["runs"][-1]
        if (last["number"], last["state"]) != (number, "finished"):
            cli("crawl", "--name", "shop")
    cli("alerts", "--send")
    assert kills > 3
    assert_each_once(hook, prices)


@pytest.mark.slow
def test_a_server_sends_what_a_command_could_not(shop, hook):
    save_alert(hook.url)
    shop.crawl()
    hook.status = 503
    drop(shop)
    hook.status = 200
    with serving():
        wait_until(lambda: hook.taken, pause=0.1)
    assert hook.events() == [("changed", "Rod")]


def test_workers_decide_each_run_once(shop, hook, make_shared_store):
    def is_finished():
        return cli("status", "--format", "json").json()["crawls"][0]["runs"][-1]["state"] == "finished"

    make_shared_store("s3")
    save_alert(hook.url)
    with Worker() as first, Worker() as second:
        wait_for_workers(first, second)
        shop.crawl()
        drop(shop, 11)
        assert len(hook.taken) == 1  # before the command ends
        for shop.prices["Rod"] in (10, 9, 8):
            shop.crawl("--detach")
            wait_until(is_finished, pause=0.1)
            if shop.prices["Rod"] == 9:
                time.sleep(random.Random(1).random())
                first.signal(9)
        wait_until(lambda: len({one["id"] for one in hook.taken}) == 4, pause=0.1)
        shop.look = "new"
        assert "products went empty" in shop.crawl().err
    assert hook.taken.pop()["events"][0]["change"] == "trouble"
    assert_each_once(hook, [11, 10, 9, 8])
