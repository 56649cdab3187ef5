"""Alerts: how each stands, and its form, with what it would have sent."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from msgspec.structs import replace

from keepnet.api.notices import captured_warnings
from keepnet.api.resources import alerts, rules
from keepnet.api.sandbox import running as sandbox
from keepnet.api.stores import Store
from keepnet.errors import UsageError
from keepnet.settings.alerts import CHANGES
from keepnet.web.access import in_sandbox, page, part
from keepnet.web.forms.alerts import AlertForm, name_for, presets_for
from keepnet.web.supervisor import the_supervisor
from keepnet.web.views.items import key_in
from keepnet.wording import unique_name


def listing(request: HttpRequest, store: Store) -> HttpResponse:
    return page(request, "alerts", "Alerts", alerts=store.alerts())


def edit(request: HttpRequest, store: Store, name: str | None = None) -> HttpResponse:
    saved = None if name is None else alerts.get(store, name)
    kind = next((kind for kind in ("rule", "crawl", "check") if request.GET.get(kind)), "")
    target, key, about = request.GET.get(kind, ""), key_in(request), request.GET.get("title", "")
    presets = presets_for(kind, rules.get(store, target).rule if kind == "rule" else None, key) if kind else []
    start = {
        "name": unique_name(name_for(target, about) or "alert", alerts.list_alerts(store), "-"),
        "watch": f"{kind}:{target}",
        "on": presets[0].on.split() if presets else list(CHANGES),
        "when": presets[0].when if presets else "",
    }
    form = AlertForm(request.POST if request.method == "POST" else None, store, saved, start)
    new_key = _key_to_add(request, store, target if kind == "rule" else None)
    if not form.is_valid():
        status = store.alerts(name)[0] if name else None
        title = f"Alert {name}" if name else f"New alert on {about or target}" if target else "New alert"
        return page(
            request, "alert_form", title, status=status, form=form, presets=presets, new_key=new_key, target=target
        )
    if new_key and form.alert.rule == target:
        keyed = rules.save(store, replace(rules.get(store, target).rule, key=tuple(new_key)))
        the_supervisor().launch(("rule", keyed.id), "replay")
    with captured_warnings() as doubts:
        alerts.save(store, form.alert)
    messages.success(request, f"Saved the alert {form.alert.name}." + " It begins with the next run." * (not saved))
    for line in doubts:
        messages.warning(request, line)
    return redirect("/alerts/")


def preview(request: HttpRequest, store: Store) -> HttpResponse:
    name = request.GET.get("saved")
    table = AlertForm(request.POST, store, alerts.get(store, name) if name else None, {}).table()
    table |= {"notify": ["https://example.com/"], "secret": "env:NONE"}  # nothing is sent
    key = _key_to_add(request, store, table.get("rule") if table.get("rule") == request.GET.get("rule") else None)
    try:
        found = in_sandbox(
            request, sandbox.ALERT, name=name or name_for(request.POST.get("name", "")) or "alert", table=table, key=key
        )
    except UsageError as error:
        return part(request, "notices", error=str(error))
    return part(request, "sent", **found)


def act(request: HttpRequest, store: Store, name: str) -> HttpResponse:
    alert, action = alerts.get(store, name), request.POST.get("action")
    if action == "delete":
        alerts.delete(store, name)
        messages.success(request, f"Deleted the alert {name}.")
        return redirect("/alerts/")
    if action == "retry":
        alerts.retry(store, name)
        messages.info(request, "Its messages will be tried again in a few seconds.")
    for delivery in store.test_alerts(alert.name) if action == "test" else ():
        if delivery.error:
            messages.error(request, f"A sample could not be sent to {delivery.address}: {delivery.error}")
        else:
            messages.success(request, f"A sample was sent to {delivery.address}.")
    return redirect(f"/alerts/{name}/")


def _key_to_add(request: HttpRequest, store: Store, name: str | None) -> list[str]:
    """Gives the field by which the item in the address was told from the others, if its rule has no key of its own."""
    rule, names = rules.get(store, name).rule if name else None, list(key_in(request))
    lacks_one = rule and not (rule.key or rule.has_one_item_a_page or rule.auto == "product")
    return names if lacks_one and len(names) == 1 else []
