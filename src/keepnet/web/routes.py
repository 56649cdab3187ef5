"""The site's addresses. Django's admin has the rest: logging in and out, passwords and users."""

from django.contrib import admin
from django.urls import path
from django.views.generic import RedirectView

from keepnet.web.access import view
from keepnet.web.views import crawls, dashboard, items, pages, rules, sql, workers

urlpatterns = [
    path("", RedirectView.as_view(url="/dashboard/")),
    path("dashboard/", view(dashboard.show)),
    path("crawls/", view(crawls.listing)),
    path("crawls/new/<kind>/", view(crawls.edit)),
    path("crawls/<int:crawl_id>/", view(crawls.show)),
    path("crawls/<int:crawl_id>/edit/", view(crawls.edit)),
    path("crawls/<int:crawl_id>/act/", view(crawls.act)),
    path("pages/", view(pages.listing)),
    path("pages/<int:capture_id>/", view(pages.show)),
    path("pages/<int:capture_id>/frame/", view(pages.frame)),
    path("pages/<int:capture_id>/resource/", view(pages.resource)),
    path("rules/", view(rules.listing)),
    path("rules/-/new/", view(rules.edit)),
    path("rules/-/preview/", view(rules.preview, only_reads=True)),
    path("rules/<name>/", view(rules.show)),
    path("rules/<name>/edit/", view(rules.edit)),
    path("rules/<name>/act/", view(rules.act)),
    path("rules/<name>/items/", view(items.listing)),
    path("rules/<name>/chart/", view(items.chart)),
    path("rules/<name>/download/", view(items.download)),
    path("sql/", view(sql.console, only_reads=True)),
    path("workers/", view(workers.show)),
    path("", admin.site.urls),
]
