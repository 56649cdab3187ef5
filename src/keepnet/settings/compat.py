"""Reads values that users of wget, curl or lychee write in a way that would be silently misread."""

import re

from keepnet.errors import UsageError
from keepnet.settings.values import each, text, whole

_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+\s*:.*")


def file_patterns(value: object) -> tuple[str, ...]:
    patterns = each(text, commas=True)(value)
    if any("/" in pattern and re.search(r"/\d", pattern) for pattern in patterns):
        raise UsageError("takes file names such as pdf or '*.tar.gz'. For a browser's name, use --user-agent")
    if patterns and all(re.fullmatch(r"[1-5]\d\d([-.=]+[1-5]\d\d)?", pattern) for pattern in patterns):
        raise UsageError("takes file names such as pdf. For status codes, use `keepnet check --accept-status`")
    if any("/" in pattern for pattern in patterns):
        raise UsageError("takes file names, which have no slash. Use --include, --exclude, -I or -X for paths")
    return patterns


def directories(value: object) -> tuple[str, ...]:
    names = each(text, commas=True)(value)
    for name in names:
        if name in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"):
            raise UsageError(
                f"takes folders, not a method. Use --head for HEAD, --login-url to post a form, or /{name}"
            )
        if "://" in name:
            raise UsageError(f"takes folders from the root, such as /docs, and not the URL {name}")
    return names


def domain(value: object) -> str:
    from keepnet.urls.normal import hostname_of, read_url

    return hostname_of(read_url(text(value).lstrip("*."))).rstrip(".")


def header(value: object) -> tuple[str, ...]:
    lines = each(text)([f"{name}: {given}" for name, given in value.items()] if isinstance(value, dict) else value)
    if not all(_HEADER.fullmatch(line) for line in lines):
        raise UsageError("write it as 'Name: value'")
    return lines


def form_fields(value: object) -> tuple[str, ...]:
    pairs = each(text)([f"{name}={given}" for name, given in value.items()] if isinstance(value, dict) else value)
    if not all(pair.find("=") > 0 for pair in pairs):
        raise UsageError("write it as NAME=VALUE, such as password=env:SITE_PASSWORD")
    return pairs


def account(value: object) -> str:
    if ":" not in text(value):
        raise UsageError("write it as USER:PASSWORD, USER:env:NAME or env:NAME")
    return text(value)


def level(value: object) -> int | None:
    return None if str(value).lower() in ("0", "inf") else whole(0)(value)


def statuses(value: object) -> tuple[int, ...]:
    codes: list[int] = []
    for part in each(str, commas=True)(value):
        if not (span := re.fullmatch(r"([1-9]\d\d)(?:(?:-|\.\.=?)([1-9]\d\d))?", part)) or (span[2] or part) < span[1]:
            raise UsageError(f"can't read {part!r}; write codes and ranges such as 403,500-599")
        codes += range(int(span[1]), int(span[2] or span[1]) + 1)
    return tuple(codes)


def refuse_header_as_url(argument: str) -> None:
    if re.match(r"[\w-]+:\s", argument):
        raise UsageError(f"{argument.partition(':')[0]}: … is a header. Use --header for it; -H means --span-hosts.")
