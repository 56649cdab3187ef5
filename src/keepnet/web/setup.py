"""Configures Django for one store. Users and sessions lie beside the store's tables, and are Django's own."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.core.management import call_command

from keepnet.api.resources import stores
from keepnet.api.stores import Store
from keepnet.errors import disk_error
from keepnet.urls.addresses import is_loopback

_NAVIGATION = (
    ("Dashboard", "dashboard", "/dashboard/"),
    ("Crawls and checks", "travel_explore", "/crawls/"),
    ("Pages", "description", "/pages/"),
    ("Rules", "rule", "/rules/"),
    ("Alerts", "notifications", "/alerts/"),
    ("SQL", "database", "/sql/"),
)
_TEAL = (
    "97% .015 200",
    "94% .04 200",
    "89% .07 200",
    "82% .1 200",
    "73% .12 205",
    "63% .11 210",
    "52% .09 215",
    "45% .08 218",
    "39% .06 222",
    "33% .05 225",
    "25% .04 228",
)


@dataclass(frozen=True)
class Server:
    """What the operator chose when starting the server."""

    store: str
    host: str = "127.0.0.1"
    public_url: str | None = None  # behind a reverse proxy
    allowed_paths: tuple[Path, ...] = ()
    allowed_variables: tuple[str, ...] = ()
    allowed_modules: tuple[str, ...] = ()
    has_workers: bool = False

    @property
    def is_exposed(self) -> bool:
        return self.public_url is not None or not is_loopback(self.host)


def this_server() -> Server:
    server: Server = settings.KEEPNET
    return server


def set_up(store: Store, server: Server) -> None:
    info = stores.info(store)
    with stores.admin_setup_lock(store):
        try:
            _configure(server, *(_in_folder(info.folder / "web") if info.folder else _in_postgres(store)))
            django.setup()
            call_command("migrate", verbosity=0)
        except OSError as error:
            raise disk_error(error, info.name) from error


def _in_folder(home: Path) -> tuple[dict[str, object], str]:
    """Gives django's database, and the key that signs its sessions."""
    home.mkdir(mode=0o700, exist_ok=True)
    key_file = home / "secret-key"
    if not key_file.exists() or not key_file.stat().st_size:
        key_file.write_text(secrets.token_urlsafe(48))
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": home / "users.db", "OPTIONS": {"timeout": 30}}
    return database, key_file.read_text()


def _in_postgres(store: Store) -> tuple[dict[str, object], str]:
    name, options, secret_key = stores.shared_database(store)
    return {"ENGINE": "django.db.backends.postgresql", "NAME": name, "OPTIONS": options}, secret_key


def _configure(server: Server, database: dict[str, object], secret_key: str) -> None:
    public = urlsplit(server.public_url or "")
    # On loopback, any other name would be a page that has pointed its own at us.
    hosts = ["*"] if server.is_exposed and not server.public_url else [".localhost", "127.0.0.1", "[::1]", server.host]
    links: list[dict[str, object]] = [{"title": title, "icon": icon, "link": link} for title, icon, link in _NAVIGATION]
    if server.has_workers:
        links.append({"title": "Workers", "icon": "lan", "link": "/workers/"})
    links += [
        {"title": title, "icon": icon, "link": link, "permission": lambda request: request.user.is_superuser}
        for title, icon, link in (("Users", "group", "/auth/user/"), ("API tokens", "key", "/tokens/"))
    ]
    shades = (50, *range(100, 1000, 100), 950)
    settings.configure(
        KEEPNET=server,
        KEEPNET_METRICS_TOKEN=os.environ.get("KEEPNET_METRICS_TOKEN", ""),
        DEBUG=False,
        SECRET_KEY=secret_key,
        ALLOWED_HOSTS=[*hosts, *filter(None, [public.hostname])],
        CSRF_TRUSTED_ORIGINS=[f"{public.scheme}://{public.netloc}"] if server.public_url else [],
        SESSION_COOKIE_NAME="keepnet_session",
        SESSION_COOKIE_SECURE=public.scheme == "https",
        CSRF_COOKIE_SECURE=public.scheme == "https",
        CSRF_FAILURE_VIEW="keepnet.web.access.out_of_date",
        DATA_UPLOAD_MAX_MEMORY_SIZE=None,  # the server has a limit of its own
        ROOT_URLCONF="keepnet.web.routes",
        LOGIN_REDIRECT_URL="/",
        INSTALLED_APPS=[
            "keepnet.web",
            "unfold",
            "ninja",  # for the files of the API's docs page
            *(
                f"django.contrib.{name}"
                for name in ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles", "humanize")
            ),
        ],
        MIDDLEWARE=[
            "keepnet.web.operations.unguarded",
            "django.middleware.security.SecurityMiddleware",
            "keepnet.web.http.access.with_tokens",
            "whitenoise.middleware.WhiteNoiseMiddleware",
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
            "django.middleware.clickjacking.XFrameOptionsMiddleware",
            "keepnet.web.access.guarded",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {
                    "context_processors": [
                        "django.template.context_processors.request",
                        "django.contrib.auth.context_processors.auth",
                        "django.contrib.messages.context_processors.messages",
                    ]
                },
            }
        ],
        DATABASES={"default": database},
        AUTH_PASSWORD_VALIDATORS=[{"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"}],
        STATIC_URL="/static/",
        WHITENOISE_USE_FINDERS=True,
        TIME_ZONE="UTC",
        USE_I18N=False,
        LOGGING={
            "version": 1,
            "disable_existing_loggers": False,
            "handlers": {"errors": {"class": "logging.StreamHandler", "level": "ERROR"}},
            "loggers": {
                "django.request": {"handlers": ["errors"]},
                "waitress": {"handlers": ["errors"], "propagate": False},
            },
        },
        UNFOLD={
            "SITE_TITLE": "Keepnet",
            "SITE_HEADER": "Keepnet",
            "SITE_SYMBOL": "phishing",
            "SITE_URL": None,
            "SITE_FAVICONS": [{"rel": "icon", "href": "data:,"}],
            "STYLES": [lambda request: "/static/keepnet/site.css"],
            "SIDEBAR": {"navigation": [{"items": links}]},
            "COLORS": {"primary": {str(shade): f"oklch({value})" for shade, value in zip(shades, _TEAL, strict=True)}},
        },
    )
