"""A members' site behind Django's own login view. It prints its origin, and serves until it is ended."""

from wsgiref.simple_server import WSGIRequestHandler, make_server

import django
from django.conf import settings

LOGIN_FORM = '<form method="post">{% csrf_token %}{{ form.as_p }}<button>Log in</button></form>'

settings.configure(
    SECRET_KEY="only for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    LOGIN_URL="/login/",
    LOGIN_REDIRECT_URL="/",
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {
                "loaders": [("django.template.loaders.locmem.Loader", {"registration/login.html": LOGIN_FORM})]
            },
        }
    ],
)
django.setup()
urlpatterns = []


def main():
    from django.contrib.auth import logout, models, views
    from django.contrib.auth.decorators import login_required
    from django.core.management import call_command
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse
    from django.urls import path

    @login_required
    def page(request, number=0):
        onward = f'<a href="/page/{number + 1}">next</a>' * (number < 3)
        return HttpResponse(f'<title>Members\' page {number}</title><a href="/logout/">Log out</a>{onward}')

    urlpatterns.extend([path("", page), path("page/<int:number>", page), path("login/", views.LoginView.as_view())])
    urlpatterns.append(path("logout/", lambda request: HttpResponse(logout(request))))
    call_command("migrate", verbosity=0)
    models.User.objects.create_user("member", password="hunter2")
    WSGIRequestHandler.log_message = lambda *_: None
    server = make_server("127.0.0.1", 0, get_wsgi_application())
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
