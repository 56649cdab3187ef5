"""Tokens for the HTTP API."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from keepnet.api.resources import tokens
from keepnet.api.stores import Store
from keepnet.errors import UsageError
from keepnet.web.access import may_change, page


def show(request: HttpRequest, store: Store) -> HttpResponse:
    if not may_change(request):
        raise PermissionDenied
    if revoked := request.POST.get("revoke"):
        tokens.revoke(store, revoked)
        messages.success(request, f"Revoked {revoked}.")
        return redirect("/tokens/")
    name, made, error = request.POST.get("name", "").strip(), None, None
    try:
        if name in tokens.list_tokens(store):  # or loading this page again would replace the token
            raise UsageError(f"There is already a token named {name}. Revoke it first, or choose another name.")
        if request.method == "POST":
            made = tokens.create(store, name, can_change="can_change" in request.POST)
    except UsageError as refusal:
        error = str(refusal)
    every = tokens.list_tokens(store).values()
    return page(request, "tokens", "API tokens", tokens=every, name=name, made=made, error=error)
