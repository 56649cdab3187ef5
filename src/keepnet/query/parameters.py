"""Writes a query's parameters into it as literals, so that a condition with one narrows the scan like any other."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb

from keepnet.errors import UsageError
from keepnet.wording import plural

Parameters = Sequence[object] | Mapping[str, object]

_PLACEHOLDER = re.compile(rb"\?(\d*)|\$(\w++)(?!\$)")
_TICKED = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|(`[^`]*`)""", re.DOTALL)


def with_parameters(sql: str, given: Parameters) -> str:
    """Fills in each `?` or `$1` from a list, or each `$name` from a dict."""
    if isinstance(given, str | bytes) or not isinstance(given, Sequence | Mapping):
        raise UsageError(f"A query's parameters are a list or a dict. Write [{given!r:.80}].")
    values = {**given} if isinstance(given, Mapping) else {str(number): one for number, one in enumerate(given, 1)}
    text, parts, end, count, used = sql.encode(), [], 0, 0, set()
    for found in _placeholders(sql):
        count += found[0] == b"?"
        if (name := (found[1] or found[2] or b"").decode() or str(count)) not in values:
            wanted = f"parameter {name}" if name.isdecimal() else f"${name}"
            raise UsageError(f"The query has {wanted}, and no value was given for it.")
        parts += [text[end : found.start()].decode(), f" {_literal(values[name])} "]
        used.add(name)
        end = found.end()
    if not isinstance(given, Mapping) and len(used) < len(values):
        raise UsageError(
            f"The query takes {plural(len(used), 'parameter')}, and was given {len(values)}. Mark each with ?"
        )
    return "".join(parts) + text[end:].decode()


def _placeholders(sql: str) -> list[re.Match[bytes]]:
    """Finds them by DuckDB's own tokens, so that none within a text or a comment is taken for one."""
    masked = _TICKED.sub(lambda found: "x" * len(found[1].encode()) if found[1] else found[0], sql)
    text = masked.encode()
    quoted = (duckdb.token_type.string_const, duckdb.token_type.comment)
    starts = (start for start, kind in duckdb.tokenize(masked) if kind not in quoted)
    return list(filter(None, (_PLACEHOLDER.match(text, start) for start in starts)))


def _literal(value: object) -> str:
    if hasattr(value, "tolist"):  # NumPy's, as a data frame gives them
        value = value.tolist()
    match value:
        case None | bool():
            return {None: "NULL", True: "TRUE", False: "FALSE"}[value]
        case int():
            return f"({int(value)})" if value < 0 else str(int(value))
        case Decimal() if value.is_finite():
            return f"({value:f})"
        case float() | Decimal():
            return f"('{'nan' if math.isnan(value) else float(value)}'::DOUBLE)"
        case str():
            # A NUL would end the query, and « marks a backtick's place in it.
            text = re.sub("[\0«]", lambda found: f"' || chr({ord(found[0])}) || '", plain := value.replace("'", "''"))
            return f"'{text}'" if text == plain else f"('{text}')"
        case bytes():
            return f"unhex('{value.hex()}')"
        case datetime():
            return f"('{value.isoformat()}'::{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'})"
        case date():
            return f"('{value.isoformat()}'::DATE)"
        case timedelta():
            return f"to_microseconds({value // timedelta(microseconds=1)})"
        case list() | tuple() | set():
            return f"[{', '.join(map(_literal, value))}]"
    raise UsageError(f"A parameter is a text, a number, a time or a list of those, and this is {value!r:.80}.")
