"""An alert's `when`: a condition in DuckDB's SQL over each event."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import msgspec

from keepnet.alerts.messages import Event
from keepnet.errors import UsageError, did_you_mean
from keepnet.settings.alerts import CHANGES
from keepnet.wording import one_line, value_text

Columns = Sequence[tuple[str, str]]  # of `old` and `new`, each with its type
_TYPES = {"number": "DOUBLE", "integer": "BIGINT", "date": "DATE", "boolean": "BOOLEAN", "json": "JSON"}
_MEMORY, _BATCH = 1024, 200
_EVENTS = """SELECT number, event->>'change' AS change, event->>'key' AS key, event->>'url' AS url,
    from_json(event->'old', {0}) AS old, from_json(event->'new', {0}) AS new FROM events"""


def check_condition(when: str, columns: Columns | None) -> None:
    """Raises for a wrong condition. Without columns, only its grammar can be checked."""
    import duckdb

    try:
        duckdb.SQLExpression(when)
    except duckdb.Error as error:
        raise UsageError(f"when: {_cause(error)}. Write one condition, such as new.price < old.price") from error
    for word in re.findall(r"\bchange\s*(?:==?|!=|<>)\s*'(.*?)'", when, re.I):
        if word not in CHANGES[:-1]:
            raise UsageError(f"when: change is 'added', 'changed' or 'removed', and never '{word}'")
    bare = re.sub(r"'[^']*'", "''", when)
    if re.search(r"(?:=|<>)\s*null\b", bare, re.I):
        raise UsageError("when: nothing is equal or unequal to NULL. Write IS NULL or IS NOT NULL")
    if columns is not None:
        list(passing(when, columns, []))
        texts = {name.lower() for name, kind in columns if kind == "text"}
        for name in re.findall(r"\b(?:old|new)\.(\w+)\s*(?:<(?!>)|>)=?\s*(?:old|new)\.", bare, re.I):
            if name.lower() in texts:
                raise UsageError(
                    f'when: {name} is text, in which "$100" comes before "$9". Give the field type = "number" or '
                    f'"date"; or to compare letters, write new.{name}::TEXT'
                )


def passing(when: str, columns: Columns, events: Iterable[Event]) -> Iterator[Event]:
    import duckdb

    from keepnet.output.duck import Session

    types = {
        name: _TYPES.get(kind.removesuffix("[]"), "VARCHAR") + "[]" * kind.endswith("[]") for name, kind in columns
    }
    structure = "'" + msgspec.json.encode(types).decode().replace("'", "''") + "'"
    rest = iter(events)
    with Session(_MEMORY) as session:
        duck = session.connection
        duck.execute("CREATE TABLE events (number INTEGER, event JSON)")
        try:
            chosen = duck.sql(_EVENTS.format(structure)).filter(duckdb.SQLExpression(when))
            if (kind := str(chosen.select(duckdb.SQLExpression(when)).types[0])) != "BOOLEAN":
                raise UsageError(f"when: it gives {kind}, not true or false. Compare it, as in new.price < old.price")
            while batch := list(islice(rest, _BATCH)):
                duck.execute("DELETE FROM events")
                texts = [msgspec.json.encode(one).decode() for one in batch]
                duck.execute("INSERT INTO events SELECT unnest($1), unnest($2)", [list(range(len(batch))), texts])
                yield from (batch[number] for (number,) in sorted(chosen.select("number").fetchall()))
        except duckdb.Error as error:
            raise UsageError(f"when: {_explained(error, [*types])}") from error


def _explained(error: Exception, names: list[str]) -> str:
    if found := re.search(r'Could not find key "(.*?)" in struct', str(error)):
        return f"there is no field {found[1]}.{did_you_mean(found[1], names) or f' It has {value_text(names)}.'}"
    if found := re.search(r'Referenced (?:column|table) "(.*?)" (?:was )?not found', str(error)):
        example = found[1] if found[1] in names else names[-1]
        return f"there is no {found[1]}. It knows change, key, url, and fields such as old.{example} and new.{example}"
    return _cause(error)


def _cause(error: Exception) -> str:
    return one_line(re.sub(r"^[\w ]+ Error: ", "", str(error)).partition("\n")[0], 300).rstrip(".")
