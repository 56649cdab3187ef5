"""Turns backticks into names that DuckDB can scan, and finds what each table needs to give.

sqlglot only reads the query. Changes are made in its text, so DuckDB runs, and quotes in errors, what the user wrote.
"""

import logging
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from keepnet.errors import UsageError
from keepnet.query.conditions import conditions_in

_LEXEME = re.compile(
    r"""--[^\n]*|/\*.*?\*/|(?<!\w)[eE]'(?:[^'\\]|\\.|'')*+'|'(?:[^']|'')*+'|"(?:[^"]|"")*+"|(\$\w*\$).*?\1"""
    r"""|`(?P<ticked>(?:[^`]|``)*+)`|(?P<open>`)|(?P<end>;(?=(?:[\s;]|--[^\n]*+|/\*.*?\*/)*+\Z))""",
    re.DOTALL,
)
_STAND_IN = re.compile(r'"«(\d+)»"')
OWN_COLUMNS = ("_text", "_url", "_fetched_at", "_crawl", "_run", "_meta")
logging.getLogger("sqlglot").setLevel(logging.ERROR)


@dataclass
class Table:
    """One mention of a table. Each is scanned on its own, with its own conditions."""

    name: str
    is_selector: bool
    scan: str = ""
    selectors: dict[str, str] = field(default_factory=dict)  # by column name
    conditions: list[exp.Expr] = field(default_factory=list)  # of WHERE, on this table alone


@dataclass
class Query:
    sql: str
    tables: list[Table]
    words: set[str]  # every name in it, in lower case
    renamed: dict[str, str]  # generated column names, and the selectors that they stand for


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def table_name(name: str) -> str:
    """Gives a rule's name as a query must write it."""
    is_plain = (
        re.fullmatch(r"[^\W\d]\w*", name) and name.upper() not in sqlglot.Dialect["duckdb"].tokenizer_class.KEYWORDS
    )
    return name if is_plain else quoted(name)


def rewrite(sql: str, plain_tables: Collection[str], crawls: Collection[str] = ()) -> Query:
    return _Rewriter(sql, {name.lower() for name in plain_tables}, crawls).run()


class _Rewriter:
    def __init__(self, sql: str, plain: set[str], crawls: Collection[str]) -> None:
        self._plain, self._crawls = plain, crawls
        self._ticked: list[str] = []
        self._text = _LEXEME.sub(self._stand_in, sql)
        self._tables: dict[int, Table] = {}  # by the ID of the node
        self._nodes: dict[int, exp.Table] = {}
        self._cte_names: set[str] = set()
        self._columns: dict[str, str] = {}  # by selector
        self._edits: dict[int, tuple[int, str]] = {}

    def run(self) -> Query:
        words = {word.lower() for word in re.findall(r"\w+", self._text)} | {name.lower() for name in self._ticked}
        try:
            trees = [tree for tree in sqlglot.parse(self._text, read="duckdb") if tree]
            scopes = [scope for tree in trees for query in _outermost(tree) for scope in traverse_scope(query)]
        except (sqlglot.errors.SqlglotError, RecursionError):
            trees, scopes = [], []  # DuckDB may yet understand it, and explains it best if it doesn't
        self._cte_names = {cte.alias.lower() for tree in trees for cte in tree.find_all(exp.CTE)}
        for scope in scopes:
            for node in scope.tables:
                if scope.sources.get(node.alias_or_name) is node:
                    self._add_table(node)
        for tree in trees:
            for node in tree.find_all(exp.Table):  # those outside any SELECT, as in DESCRIBE
                if self._unticked(node.name) != node.name and "." in self._unticked(node.name):
                    self._add_table(node)
        try:
            for scope in scopes:
                self._add_columns(scope)
                self._add_conditions(scope)
        except sqlglot.errors.OptimizeError as error:
            raise UsageError(f"{error}. Give each table its own name with AS.") from error
        for pivot in (tree for tree in trees if isinstance(tree, exp.Pivot) and id(tree.this) in self._tables):
            ticked = {
                self._unticked(one.name) for one in pivot.find_all(exp.Column) if self._unticked(one.name) != one.name
            }
            self._tables[id(pivot.this)].selectors |= {self._column_name(one): one for one in sorted(ticked)}
        self._name_scans()
        text = self._text
        for start, (end, replacement) in sorted(self._edits.items(), reverse=True):
            text = text[:start] + replacement + text[end:]
        text = _STAND_IN.sub(lambda found: quoted(self._column_name(self._ticked[int(found[1])])), text)
        renamed = {name: selector for selector, name in self._columns.items() if name != selector}
        return Query(text, list(self._tables.values()), words, renamed)

    def _stand_in(self, lexeme: re.Match[str]) -> str:
        if lexeme["open"]:
            raise UsageError(f"This backtick is never closed: {lexeme.string[lexeme.start() :][:60]}")
        if lexeme["ticked"] is None:
            return "" if lexeme["end"] else lexeme[0]
        name = lexeme["ticked"].replace("``", "`").strip()
        if not name:
            raise UsageError("There is nothing between two backticks. Write a selector there, such as `span.price`.")
        if name not in self._ticked:
            self._ticked.append(name)
        return f'"«{self._ticked.index(name)}»"'

    def _unticked(self, name: str) -> str:
        found = _STAND_IN.fullmatch(quoted(name))
        return self._ticked[int(found[1])] if found and int(found[1]) < len(self._ticked) else name

    def _column_name(self, selector: str) -> str:
        """Names a column by its selector, unless another differs by case alone, which columns ignore."""
        if selector not in self._columns:
            twins = sum(other.lower() == selector.lower() for other in self._columns)
            self._columns[selector] = f"{selector}~{twins + 1}" if twins else selector
        return self._columns[selector]

    def _add_table(self, node: exp.Table) -> None:
        if (
            id(node) in self._tables
            or not isinstance(node.this, exp.Identifier)
            or "start" not in node.this.meta
            or node.db
        ):
            return
        name = self._unticked(node.name)
        is_selector = name != node.name and name.lower() not in self._plain and ("." in name or name in self._crawls)
        if not is_selector and name.lower() not in self._plain:
            return
        if name.lower() not in self._cte_names or any(cte.alias.lower() == name.lower() for cte in _ctes_around(node)):
            self._tables[id(node)] = Table(name, is_selector)
            self._nodes[id(node)] = node

    def _name_scans(self) -> None:
        """Names each table's scan.

        A plain table's own name must stay unnarrowed, for mentions such as `main.pages` that we don't follow.
        """
        taken: set[str] = set()
        for number, (key, table) in enumerate(self._tables.items(), 1):
            is_renamed = table.name.lower() in taken or (table.conditions and not table.is_selector)
            table.scan = f"{table.name}#{number}" if is_renamed else table.name
            taken.add(table.scan.lower())
            if is_renamed:
                node = self._nodes[key]
                alias = "" if node.alias else f" AS {quoted(table.name)}"
                self._edits[node.this.meta["start"]] = (node.this.meta["end"] + 1, quoted(table.scan) + alias)

    def _add_columns(self, scope: Scope) -> None:
        aliases = {one.alias for one in scope.expression.find_all(exp.Alias) if one.parent is scope.expression}
        mentions = [(column.table, column.name, column) for column in scope.find_all(exp.Column)]
        mentions += [
            ("", name.name, name) for join in scope.find_all(exp.Join) for name in join.args.get("using") or []
        ]
        for qualifier, name, node in mentions:
            selector = self._unticked(name)
            if selector == name or selector.lower() in OWN_COLUMNS:
                continue
            is_alias = (
                name in aliases
                and not qualifier
                and not isinstance(node.find_ancestor(exp.Alias, exp.Select), exp.Alias)
            )
            for table in [] if is_alias else self._owners(scope, qualifier, name):
                table.selectors[self._column_name(selector)] = selector

    def _owners(self, scope: Scope, qualifier: str, name: str) -> list[Table]:
        """Finds the selector tables that a column may come from, through `SELECT *` and from outer queries too."""
        sources = [
            source for alias, (_, source) in scope.selected_sources.items() if qualifier.lower() in ("", alias.lower())
        ]
        inner = [source for source in sources if isinstance(source, Scope) and isinstance(source.expression, exp.Query)]
        if any(name in source.expression.named_selects for source in inner if isinstance(source.expression, exp.Query)):
            return []
        tables = [self._tables.get(id(source)) for source in sources]
        owners = [table for table in tables if table and table.is_selector]
        for source in inner:
            for branch in _branches(source):
                if branch.expression.is_star:
                    owners += self._owners(branch, "", name)
        if not owners and scope.parent is not None and scope.can_be_correlated and scope.is_subquery:
            return self._owners(scope.parent, qualifier, name)
        return owners

    def _add_conditions(self, scope: Scope) -> None:
        for source, condition in conditions_in(scope):
            if table := self._tables.get(id(source)):
                table.conditions.append(condition.transform(self._bare))

    def _bare(self, node: exp.Expr) -> exp.Expr:
        return exp.column(self._unticked(node.name), quoted=True) if isinstance(node, exp.Column) else node


def _outermost(tree: exp.Expr) -> Iterator[exp.Expr]:
    for node in tree.walk(prune=lambda node: isinstance(node, exp.Query)):
        if isinstance(node, exp.Query):
            yield node


def _ctes_around(node: exp.Expr) -> Iterator[exp.CTE]:
    """Gives the CTEs that a node can see. Within its own definition, a CTE's name still means the table."""
    while cte := node.find_ancestor(exp.CTE):
        if not (cte.parent and cte.parent.args.get("recursive")):
            yield cte
        node = cte


def _branches(scope: Scope) -> list[Scope]:
    return [leaf for part in scope.set_operation_scopes for leaf in _branches(part)] or [scope]
