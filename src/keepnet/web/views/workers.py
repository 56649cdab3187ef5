"""A shared store's workers, their leases and each stage's backlog."""

from django.http import HttpRequest, HttpResponse

from keepnet.api.resources import activity
from keepnet.api.stores import Store
from keepnet.web.access import page


def show(request: HttpRequest, store: Store) -> HttpResponse:
    return page(request, "workers", "Workers", cluster=activity.cluster(store))
