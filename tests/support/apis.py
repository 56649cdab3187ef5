"""Real APIs of 250 rows. Run as a module, it serves Django REST framework's three kinds of paging on a port."""

import json
import sqlite3
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from support.programs import is_listening, server
from support.site import reply

ROWS = 250
QUERY = "query($after: String) { jobs(first: 40, after: $after) { nodes { id } pageInfo { endCursor hasNextPage } } }"
_SCHEMA = """
type Query { jobs(first: Int!, after: String): Jobs! }
type Jobs { nodes: [Job!]!, pageInfo: PageInfo! }
type Job { id: Int! }
type PageInfo { endCursor: String, hasNextPage: Boolean! }"""


def _make_database():
    with closing(sqlite3.connect("data.db")) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS job (id INTEGER PRIMARY KEY)")
        db.executemany("INSERT OR IGNORE INTO job VALUES (?)", [(number,) for number in range(ROWS)])
    return str(Path("data.db").absolute())


@contextmanager
def datasette():
    command = [sys.executable, "-m", "datasette", _make_database(), "--host", "127.0.0.1", "--port"]
    with server(lambda port: [*command, str(port)], is_listening) as port:
        yield f"http://127.0.0.1:{port}"


@contextmanager
def rest_framework():
    command = [
        sys.executable,
        "-c",
        f"import sys; sys.path[0] = {str(Path(__file__).parents[1])!r}; import support.apis as a; a.serve()",
    ]
    with server(lambda port: [*command, _make_database(), str(port)], is_listening) as port:
        yield f"http://127.0.0.1:{port}"


def graphql(request):
    import graphql

    def jobs(_, first, after=None):
        start = int(after.removeprefix("job/=")) + 1 if after else 0
        nodes = [{"id": number} for number in range(start, min(start + first, ROWS))]
        cursor = f"job/={nodes[-1]['id']}" if nodes else None
        return {"nodes": nodes, "pageInfo": {"endCursor": cursor, "hasNextPage": start + first < ROWS}}

    assert (request.method, request.headers["content-type"]) == ("POST", "application/json")
    asked, schema = json.loads(request.body), graphql.build_schema(_SCHEMA)
    result = graphql.graphql_sync(schema, asked["query"], {"jobs": jobs}, variable_values=asked.get("variables"))
    return reply(json.dumps(result.formatted), type="application/json")


def serve():
    import django
    import waitress
    from django.conf import settings

    settings.configure(
        SECRET_KEY="test",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}},
        INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "rest_framework"],
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
        STATIC_URL="/static/",
        REST_FRAMEWORK={"PAGE_SIZE": 40},
    )
    django.setup()
    from django.core.wsgi import get_wsgi_application
    from django.db import models
    from django.urls import path
    from rest_framework import generics, pagination, serializers

    class Job(models.Model):
        class Meta:
            app_label, db_table, ordering = "jobs", "job", ("id",)

    class Serializer(serializers.Serializer):
        id = serializers.IntegerField()

    class ByCursor(pagination.CursorPagination):
        ordering = "id"

    kinds = {"page": pagination.PageNumberPagination, "offset": pagination.LimitOffsetPagination, "cursor": ByCursor}
    shared = {"queryset": Job.objects.all(), "serializer_class": Serializer}
    globals()["urlpatterns"] = [
        path(f"{name}/", generics.ListAPIView.as_view(pagination_class=kind, **shared)) for name, kind in kinds.items()
    ]
    waitress.serve(get_wsgi_application(), host="127.0.0.1", port=int(sys.argv[2]))
