"""Gathers the routes."""

from keepnet.web.http import crawls, pages, rules, runs  # noqa: F401  (each adds its routes)
from keepnet.web.http.routing import api, finish_document

finish_document()
urls = api.urls
