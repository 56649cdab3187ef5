"""Runs a query: registers a scan for each table that it names, narrowed by the conditions on URL and time."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import duckdb
from sqlglot import exp

from keepnet.errors import UsageError
from keepnet.output.duck import Row, Session
from keepnet.page.document import WHOLE, Part
from keepnet.page.extract.numbers import AmbiguousError, locale_named, read_number
from keepnet.query.contents import Contents, plain_contents, rule_contents, selector_rule, trace_of
from keepnet.query.rewrite import Table, rewrite, table_name
from keepnet.settings.crawl import EXTRA_FIELDS
from keepnet.settings.rules.definition import PLAIN_TABLES, Rule
from keepnet.store.reading.pages import stored
from keepnet.store.reading.selection import Selection, select_pages
from keepnet.store.rows.crawls import all_crawls
from keepnet.store.rows.rules import saved_rules
from keepnet.store.storage import Storage
from keepnet.wording import one_line

log = logging.getLogger("keepnet")

_DESCRIBES_PAGES = re.compile(r"""(?i)\s*(desc(ribe)?|show)\s+(table\s+)?["`]?(pages|captures)["`]?[\s;]*""")
_TRACE = (("url", "text"), ("fetched_at", "time"), ("crawl", "text"), ("run", "integer"))


class Answer:
    def __init__(
        self,
        storage: Storage,
        sql: str,
        selection: Selection,
        processes: int | None = None,
        *,
        memory: int | None = None,
        part: Part = WHOLE,
    ) -> None:
        """Raises for a wrong query before any page is read."""
        self._storage, self._selection, self._processes = storage, selection, processes
        self._rules = {name: saved.rule for name, saved in saved_rules(storage.db).items()}
        self._query = rewrite(sql, [*PLAIN_TABLES, *self._rules], [crawl.name for crawl in all_crawls(storage.db)])
        self._memory = memory
        self._warned: set[str] = set()
        self._part = part
        self._rule_contents: dict[Rule, Contents] = {}
        is_description = _DESCRIBES_PAGES.fullmatch(sql) is not None
        named = [name for name in EXTRA_FIELDS if (is_description or name in self._query.words) and name != "links"]
        # The others are columns only if the query needs them: its `author` may be an alias, or a rule's field.
        self._extras = [name for name in named if is_description or name in ("text", "markdown")]
        try:
            self._bind()
        except UsageError:
            if self._extras == named:
                raise
            self._extras = named
            self._bind()

    def _bind(self) -> None:
        with self._session(narrowed=False) as session:
            statements = session.connection.extract_statements(self._query.sql)
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                hint = ". A PIVOT needs its values listed with IN (…)" * ("pivot" in self._query.words)
                raise UsageError(f"Give one SELECT statement, such as: SELECT url, title FROM pages{hint}")
            self._sql = f"SELECT * FROM ({self._query.sql}\n)"  # which gives columns of one name their own
            try:
                names = session.connection.sql(self._sql).columns
            except duckdb.Error:
                self._raise_with_place(session)
                raise
        self._names = [self._query.renamed.get(name, name) for name in names]

    def names(self) -> list[str]:
        return self._names

    def tuples(self) -> Iterator[Row]:
        with self.in_duckdb() as (session, query):
            session.connection.execute(query)
            yield from iter(session.connection.fetchone, None)

    @contextmanager
    def in_duckdb(self) -> Iterator[tuple[Session, str]]:
        with self._session(narrowed=True) as session:
            yield session, self._sql

    @contextmanager
    def _session(self, *, narrowed: bool) -> Iterator[Session]:
        with Session(self._memory) as session:
            self._add_number(session)
            named = {table.scan.lower() for table in self._query.tables}
            # The rest too, for SHOW TABLES and for syntax that sqlglot does not know.
            unnamed = {name.lower(): name for name in (*PLAIN_TABLES, *self._rules) if name.lower() not in named}
            others = [Table(name, False, name) for name in unnamed.values()]
            for table in (*self._query.tables, *others):
                contents = self._contents(table, is_named=table not in others)
                if table not in others and contents.prefix is not None:
                    select_pages(self._storage, contents.crawl, contents.selection)  # says so if there is no such crawl
                selection = self._narrow(session, table, contents) if narrowed else contents.selection
                session.register(table.scan, contents.columns, partial(contents.rows, selection))
            yield session

    def _contents(self, table: Table, *, is_named: bool) -> Contents:
        name, words = table.name.lower(), self._query.words
        if not table.is_selector and name in PLAIN_TABLES:
            return plain_contents(self._storage, name, self._selection, self._extras, self._part)
        rule = selector_rule(table, words) if table.is_selector else self._rule_named(table.name)
        if rule not in self._rule_contents:
            made = rule_contents(self._storage, rule, self._selection, self._processes, is_named=is_named)
            self._rule_contents[rule] = made
        return self._rule_contents[rule]

    def _rule_named(self, name: str) -> Rule:
        """Ignores letter case, as SQL does, unless that is all that tells two rules apart."""
        alike = [name] if name in self._rules else [one for one in self._rules if one.lower() == name.lower()]
        if len(alike) > 1:
            raise UsageError(f"{name} may be the rule {' or '.join(alike)}. Spell it as the one that you mean.")
        return self._rules[alike[0]]

    def _narrow(self, session: Session, table: Table, contents: Contents) -> Selection:
        """Asks DuckDB which pages pass, from their rows alone, so that no body is read for the others."""
        selection, prefix = contents.selection, contents.prefix
        if prefix is None:
            return selection
        columns = [("id", "integer"), *((prefix + name, kind) for name, kind in _TRACE)]
        known = {name for name, _ in columns[1:]}
        conditions = [
            one for one in table.conditions if {column.name.lower() for column in one.find_all(exp.Column)} <= known
        ]
        if not conditions:
            return selection
        for condition in conditions:
            is_plain = (
                isinstance(condition, exp.EQ) and isinstance(condition.left, exp.Column) and condition.right.is_string
            )
            if is_plain and isinstance(condition, exp.EQ) and condition.left.name.lower() == prefix + "url":
                selection = replace(selection, url=condition.right.name)
        traces = f"{table.scan} traces"
        session.register(
            traces,
            columns,
            lambda: (trace_of(page, prefix) for page in select_pages(self._storage, contents.crawl, selection)),
        )
        try:
            passing = exp.select("id").from_(exp.table_(traces, quoted=True)).where(*conditions)
            ids = {capture_id for (capture_id,) in session.connection.execute(passing.sql("duckdb")).fetchall()}
        except (duckdb.BinderException, duckdb.CatalogException, duckdb.ConversionException, duckdb.ParserException):
            return selection  # the query itself still applies the condition
        return selection.narrowed(lambda page: stored(page).capture_id in ids)

    def _add_number(self, session: Session) -> None:
        def number(text: str | None, locale: str | None) -> float | None:
            try:
                if locale is not None:
                    locale_named(locale)
                value = None if text is None else read_number(text, locale)
                if value is None and text and any(map(str.isdigit, text)):
                    self._warn_once("number(): %r is not plainly one number, and is null.", text)
                return value
            except AmbiguousError:
                self._warn_once(
                    "number(): %r could be read two ways, and is null. Name a locale: number(x, 'de').", text
                )
                return None
            except UsageError as error:
                session.failure = UsageError(f"number(): {error}")
                raise

        if "number" in self._query.words:
            session.connection.create_function(
                "read_number", number, ["VARCHAR", "VARCHAR"], "DOUBLE", null_handling="special"
            )  # type: ignore[call-overload]
            session.connection.execute(
                "CREATE MACRO number(x) AS read_number(x::VARCHAR, CASE WHEN typeof(x) != 'VARCHAR' THEN 'en' END), "
                "(x, locale) AS read_number(x::VARCHAR, locale)"
            )

    def _warn_once(self, message: str, text: str | None) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message, one_line(text or "", 60))

    def _raise_with_place(self, session: Session) -> None:
        """Raises a query's fault with its position.

        DuckDB points at the fault only in a query that it is told to run. This one fails before it reads a page.
        """
        try:
            session.connection.execute(self._query.sql)
        except duckdb.CatalogException as error:
            first, _, rest = str(error).removeprefix("Catalog Error: ").partition("\n")
            if not first.startswith("Table with name"):
                raise
            tables = ", ".join([*PLAIN_TABLES, *map(table_name, self._rules)])
            position = "".join(rest.partition("LINE")[1:]).rstrip()
            raise UsageError(
                f"{first} The tables are {tables}, and `crawl.selector` in backticks.\n{position}"
            ) from error
