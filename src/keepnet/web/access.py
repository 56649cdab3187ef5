"""Who may do what, and what every view shares."""

import functools
from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from keepnet.api.sandbox import running as sandbox
from keepnet.api.stores import Store
from keepnet.errors import KeepnetError, NotFoundError
from keepnet.web.setup import this_server
from keepnet.web.throttle import WINDOW, Throttle, limits_for

Handler = Callable[[HttpRequest], HttpResponseBase]
View = Callable[..., HttpResponseBase]

# Unfold's own scripts need the two unsafe sources. Nothing comes from another host.
_POLICY = (
    "default-src 'self' data: 'unsafe-inline' 'unsafe-eval'; form-action 'self'; base-uri 'none'; object-src 'none'"
)


def guarded(respond: Handler) -> Handler:
    """Makes the middleware that throttles logins, and keeps pages from loading anything from elsewhere."""
    throttle = Throttle()

    def handle(request: HttpRequest) -> HttpResponseBase:
        is_login = request.method == "POST" and request.path == "/login/"
        limits = limits_for(request, request.POST.get("username", "")) if is_login else {}
        if not throttle.admits(limits):
            text = "Too many failed logins. Try again in five minutes."
            response: HttpResponseBase = refusal(request, 429, "Wait a little", text)
            response.headers["Retry-After"] = str(int(WINDOW))
        elif (response := respond(request)).status_code == 302:
            throttle.refund(limits)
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
            if request.headers.get("X-Requested-With") == "fetch":
                return part(request, "notices", error=str(error))
            return refusal(request, 404 if isinstance(error, NotFoundError) else 409, "That can't be shown", str(error))

    return admin.site.admin_view(wrapped)


def may_change(request: HttpRequest) -> bool:
    return bool(getattr(request.user, "is_superuser", False))


def page(request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
    shared = admin.site.each_context(request) | {"title": title, "may_change": may_change(request)}
    return render(request, f"keepnet/{template}.html", shared | context)


def part(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    """Gives a part of a page, for a script to put in its place."""
    return render(request, f"keepnet/parts/{template}.html", {"may_change": may_change(request)} | context)


def refusal(request: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    is_known = getattr(getattr(request, "user", None), "is_authenticated", False)
    if is_known:
        response = page(request, "error", title, message=message)
    else:
        response = render(request, "keepnet/outside.html", {"title": title, "message": message})
    response.status_code = status
    return response


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    text = "You can look, download and query, but not change things. An administrator can give you that right."
    return refusal(request, 403, "You may not do that", str(exception) or text)


def out_of_date(request: HttpRequest, reason: str = "") -> HttpResponse:
    text = (
        "Nothing was changed. Go back, load the page again, and repeat it. If this goes on, allow cookies; "
        "and behind a proxy, start the server with --public-url."
    )
    return refusal(request, 403, "That form is out of date", text)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal(request, 404, "There is no such page", "Check the address, or start from the dashboard.")


def crashed(request: HttpRequest) -> HttpResponse:
    context = {
        "title": "Something went wrong",
        "message": "That is a fault of Keepnet's. The server's log has the details.",
    }
    return render(request, "keepnet/outside.html", context, status=500)


def in_sandbox(request: HttpRequest, task: sandbox.Task, **arguments: Any) -> dict[str, Any]:
    """Runs a task for as long as the browser waits for it."""
    return sandbox.run(task, this_server().store, arguments, request.META.get("waitress.client_disconnected", bool))


def number(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "").strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) < 18 else None
