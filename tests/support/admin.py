"""A real `keepnet serve`, and a plain HTTP client for it."""

import html
import os
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager
from http.cookiejar import CookieJar
from typing import NamedTuple

from support.running import PATIENCE, process, wait_until

PASSWORD = "a test password"


class Answer(NamedTuple):
    status: int
    url: str
    markup: str
    headers: dict

    @property
    def text(self):
        return html.unescape(self.markup)


class Client:
    def __init__(self, origin, child=None, said=""):
        self.origin, self.child, self.said, self._cookies = origin, child, said, CookieJar()
        self._opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(self._cookies))

    def get(self, path, data=None, headers=()):
        try:
            answer = self._opener.open(
                urllib.request.Request(self.origin + path, data, dict(headers)), timeout=PATIENCE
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
