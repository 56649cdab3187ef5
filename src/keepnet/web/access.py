"""Who may do what, and what every view shares."""

import functools
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from keepnet.api.stores import Store
from keepnet.errors import KeepnetError, NotFoundError
from keepnet.web.setup import this_server

Handler = Callable[[HttpRequest], HttpResponseBase]
View = Callable[..., HttpResponseBase]

_WINDOW = 300.0
_TRIES_FOR_A_USER, _TRIES_FOR_AN_ADDRESS = 5, 25
# Unfold's own scripts need the two unsafe sources. Nothing comes from another host.
_POLICY = (
    "default-src 'self' data: 'unsafe-inline' 'unsafe-eval'; form-action 'self'; base-uri 'none'; object-src 'none'"
)


def guarded(respond: Handler) -> Handler:
    """Makes the middleware that throttles logins, and keeps pages from loading anything from elsewhere."""
    tries: dict[tuple[str, ...], deque[float]] = defaultdict(deque)
    lock = threading.Lock()

    def handle(request: HttpRequest) -> HttpResponseBase:
        limits: dict[tuple[str, ...], int] = {}
        if request.method == "POST" and request.path == "/login/":
            address, now = request.META.get("REMOTE_ADDR", ""), time.monotonic()
            limits = {
                (address, request.POST.get("username", "").strip()[:150]): _TRIES_FOR_A_USER,
                (address,): _TRIES_FOR_AN_ADDRESS,
            }
            with lock:  # counted before the answer is known, so that tries made at once count too
                for key in [key for key, times in tries.items() if not times or times[-1] < now - _WINDOW]:
                    del tries[key]
                if any(sum(at > now - _WINDOW for at in tries[key]) >= limit for key, limit in limits.items()):
                    text = "Too many failed logins. Try again in five minutes."
                    return HttpResponse(text, "text/plain", 429, headers={"Retry-After": str(int(_WINDOW))})
                for key in limits:
                    tries[key].append(now)
        response = respond(request)
        if response.status_code == 302:
            with lock:
                for key in limits:
                    _ = tries[key] and tries[key].pop()
        response.headers.setdefault("Content-Security-Policy", _POLICY)
        return response

    return handle


def view(function: View, *, only_reads: bool = False) -> View:
    """Needs a login, and gets the store. A POST needs a user who may change things, unless it only reads."""

    @functools.wraps(function)
    def wrapped(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if request.method not in ("GET", "HEAD") and not only_reads and not may_change(request):
            raise PermissionDenied
        try:
            with Store(this_server().store) as store:
                return function(request, store, **arguments)
        except KeepnetError as error:
            response = page(request, "error", "That can't be shown", message=str(error))
            response.status_code = 404 if isinstance(error, NotFoundError) else 409
            return response

    return admin.site.admin_view(wrapped)


def may_change(request: HttpRequest) -> bool:
    return bool(getattr(request.user, "is_superuser", False))


def page(request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
    shared = admin.site.each_context(request) | {"title": title, "may_change": may_change(request)}
    return render(request, f"keepnet/{template}.html", shared | context)


def number(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "").strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) < 18 else None
