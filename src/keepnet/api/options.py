"""The keyword arguments of `crawl` and `check`, for type checkers. docs/commands.md says what each does."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypedDict

from keepnet.settings.files import Pathish

Duration = str | float | timedelta | None
Several = str | Sequence[str] | None
Follow = str | Callable[..., Any]
Json = str | dict[str, Any] | list[Any] | None
Form = Several | Mapping[str, Any]


class SharedOptions(TypedDict, total=False):
    config: Pathish | None
    input_file: Pathish | None
    restart: bool
    depth: int | None
    level: int | str | None
    max_pages: int | None
    max_pages_per_host: int | None
    max_time: Duration
    include: Several
    exclude: Several
    accept_regex: Several
    reject_regex: Several
    include_directories: Several
    exclude_directories: Several
    no_parent: bool
    sitemaps: bool
    not_a_trap: Several
    drop_param: Several
    ignore_robots: bool
    allow_private: bool
    public_only: bool
    rate: str | float | None
    concurrency: int
    host_concurrency: int
    timeout: Duration
    max_retries: int
    max_redirects: int
    max_size: str | int | None
    head: bool
    user_agent: str
    header: Several | Mapping[str, str]
    proxy: str | None
    cacert: Pathish | None
    insecure: bool
    encoding: str | None
    user: str | None
    load_cookies: Pathish | None
    login_url: str | None
    login_field: Several | Mapping[str, str]
    render: str
    wait_for: str | None
    browser: str | None
    processes: int | None
    metrics_port: int | None


class CrawlOptions(SharedOptions, total=False):
    name: str | None
    retry_failed: bool
    detach: bool
    local: bool
    scroll: bool
    click: str | None
    max_actions: int
    keep_xhr: bool
    follow: Follow | Sequence[Follow] | None
    follow_only: bool
    json: Json
    form: Form
    next: Several | Mapping[str, str]
    while_: str | None
    max_age: Duration
    min_pages: int
    min_items: int
    max_loss: str | float
    with_: Several
    content_selector: str | None
    drop: Several
    accept: Several
    reject: Several
    domains: Several
    exclude_domains: Several
    span_hosts: bool
    relative: bool
    page_requisites: bool
    follow_tags: Several
    ignore_tags: Several
    follow_ftp: bool
    mirror: Pathish | None
    convert_links: bool
    trust_server_names: bool


class CheckOptions(SharedOptions, total=False):
    name: str | None
    offline: bool
    base_url: str | None
    root_dir: Pathish | None
    no_fragments: bool
    accept_status: Several | int | Sequence[int]
    fail_on: str
    strict: bool
    baseline: Pathish | None
    update_baseline: bool
    all: bool
    cache_age: Duration
    flavor: str
    sources: Pathish | None
    remap: Several
    fix: bool
    dry_run: bool
