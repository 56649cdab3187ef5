"""A shared store's workers, their leases and each stage's backlog."""

from django.http import HttpRequest, HttpResponse

from keepnet.store.cluster.workers import describe_cluster
from keepnet.store.storage import Storage
from keepnet.web.access import page


def show(request: HttpRequest, storage: Storage) -> HttpResponse:
    return page(request, "workers", "Workers", cluster=describe_cluster(storage.db) if storage.broker else None)
