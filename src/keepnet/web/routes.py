"""The site's addresses. Django's admin has the rest: logging in and out, passwords and users."""

from django.contrib import admin
from django.urls import path
from django.views.generic import RedirectView

from keepnet.web import access
from keepnet.web.access import view
from keepnet.web.http.access import no_such_route
from keepnet.web.http.urls import urls
from keepnet.web.views import alerts, crawls, dashboard, editor, items, pages, rules, sql, tokens, workers

handler403, handler404, handler500 = access.forbidden, access.not_found, access.crashed
urlpatterns = [
    path("", RedirectView.as_view(url="/dashboard/")),
    path("dashboard/", view(dashboard.show)),
    path("session/", view(dashboard.session)),
    path("crawls/-/times/", view(crawls.times)),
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
    path("rules/-/new/", view(editor.edit)),
    path("rules/-/step/", view(editor.step, only_reads=True)),
    path("rules/-/count/", view(editor.count, only_reads=True)),
    path("rules/-/preview/", view(editor.preview, only_reads=True)),
    path("rules/-/offers/", view(editor.offers)),
    path("rules/-/pages/", view(editor.find_pages)),
    path("rules/<name>/", view(rules.show)),
    path("rules/<name>/edit/", view(editor.edit)),
    path("rules/<name>/mend/", view(rules.mend)),
    path("rules/<name>/mended/", view(rules.mended)),
    path("rules/<name>/item/", view(items.history)),
    path("rules/<name>/act/", view(rules.act)),
    path("rules/<name>/items/", view(items.listing)),
    path("rules/<name>/chart/", view(items.chart)),
    path("rules/<name>/download/", view(items.download)),
    path("alerts/", view(alerts.listing)),
    path("alerts/-/new/", view(alerts.edit)),
    path("alerts/-/preview/", view(alerts.preview, only_reads=True)),
    path("alerts/<name>/", view(alerts.edit)),
    path("alerts/<name>/act/", view(alerts.act)),
    path("sql/", view(sql.console, only_reads=True)),
    path("workers/", view(workers.show)),
    path("tokens/", view(tokens.show)),
    path("api/v1/", urls),
    path("api/<path:rest>", no_such_route),
    path("", admin.site.urls),
]
