"""A real `keepnet serve`, with a plain HTTP client for it, and a browser."""

import html
import json
import os
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager
from http.cookiejar import CookieJar
from typing import NamedTuple

from support.programs import browser_page
from support.running import PATIENCE, cli, process, wait_until

PASSWORD = "a test password"
ENDLESS = "SELECT count(*) FROM range(1000000000000000) WHERE hash(range) = 1"


class Answer(NamedTuple):
    status: int
    url: str
    markup: str
    headers: dict

    def json(self):
        return json.loads(self.markup)

    @property
    def text(self):
        return html.unescape(self.markup)


class Client:
    def __init__(self, origin, child=None, said=""):
        self.origin, self.child, self.said, self._cookies = origin, child, said, CookieJar()
        self._opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(self._cookies))

    def get(self, path, data=None, headers=(), method=None):
        try:
            answer = self._opener.open(
                urllib.request.Request(self.origin + path, data, dict(headers), method=method), timeout=PATIENCE
            )
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return Answer(
                answer.status,
                answer.url.removeprefix(self.origin),
                answer.read().decode("utf-8", "replace"),
                answer.headers,
            )

    def post(self, path, **fields):
        token = next((cookie.value for cookie in self._cookies if cookie.name == "csrftoken"), "")
        return self.get(path, urllib.parse.urlencode({"csrfmiddlewaretoken": token} | fields).encode())

    def log_in(self, username="admin", password=PASSWORD):
        self.get("/login/")
        return self.post("/login/", username=username, password=password, next="/dashboard/")

    def state_of(self, path):
        return re.search(r'id="state">(\w+)', self.get(path).markup)[1]

    def wait_for(self, path, state):
        wait_until(lambda: self.state_of(path) == state)


class Api:
    """A client of the HTTP API, with a token of its own."""

    def __init__(self, admin, name="tests", *flags):
        self.admin, self.token = Client(admin.origin), cli("token", name, *flags).out.strip()

    def ask(self, method, path, body=None, **query):
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        path = f"/api/v1/{path}" + f"?{urllib.parse.urlencode(query, True)}" * bool(query)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        return self.admin.get(path, data, headers, method)

    def __call__(self, method, path, body=None, status=200, **query):
        answer = self.ask(method, path, body, **query)
        assert answer.status == status, answer.markup
        return answer.json()

    def rows(self, path, **query):
        part = {"next": ""}
        while part["next"] is not None:
            part = self("GET", path, **query | {"cursor": part["next"]})
            yield from part["rows"]

    def run(self, path):
        path += f"/runs/{self('POST', f'{path}/runs', status=202)['number']}"
        wait_until(lambda: self("GET", path)["state"] == "finished", pause=0.05)
        return self("GET", path)


@contextmanager
def serving(*flags, password=PASSWORD, **variables):
    environment = os.environ | variables | {"KEEPNET_ADMIN_PASSWORD": password}
    with process(
        "serve", "--bind", "127.0.0.1:0", *flags, stdout=subprocess.PIPE, stderr=None, env=environment
    ) as child:
        said = ""
        while "Serving" not in said:
            said += (line := child.stdout.readline())
            assert line, said
        try:
            yield Client(said.split()[-1].rstrip("/"), child, said)
        finally:
            child.terminate()
            child.wait(PATIENCE)


def log_in(page, origin):
    page.goto(origin)
    page.fill("[name=username]", "admin")
    page.fill("[name=password]", PASSWORD)
    page.click("[type=submit]")
    page.wait_for_url("**/dashboard/")


@contextmanager
def browsing(admin):
    """A page that is logged in. A script's error fails the test, and so does a request to another server."""
    with browser_page(admin.origin) as page:
        errors, own = [], (admin.origin, "data:", "blob:")
        page.context.on("weberror", lambda one: errors.append(one.error))
        page.context.on("request", lambda request: request.url.startswith(own) or errors.append(request.url))
        log_in(page, admin.origin)
        yield page
        assert errors == []


class RuleEditor:
    """The editor, as a user works it."""

    def __init__(self, page):
        self.page, self.stored = page, page.frame_locator("#stored")
        page.wait_for_selector("#stored[data-ready]")
        self.wait()

    @classmethod
    def on(cls, page, url):
        page.goto(f"/pages/?q={urllib.parse.quote(url)}")
        page.click("tbody a")
        page.click("text=Make a rule")
        return cls(page)

    def wait(self):
        self.page.wait_for_selector("#editor[aria-busy=false]")
        assert self.page.is_hidden("#refusal"), self.page.inner_text("#refusal")

    def pick(self, selector, index=0):
        self.stored.locator(selector).nth(index).click()
        self.wait()

    def press(self, label):
        self.page.locator(".editor :is(button, label)", has_text=label).first.click()
        self.wait()

    def count(self):
        return self.page.wait_for_selector("#count:not(.busy)").inner_text()

    def save(self, name):
        self.page.fill("#name", name)
        self.page.click("#save")
        self.page.wait_for_url(f"**/rules/{name}/")
