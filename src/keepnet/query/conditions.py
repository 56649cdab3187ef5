"""Finds the parts of a WHERE that can be applied to one table alone, before it is scanned."""

import re
from collections.abc import Iterator

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

_VOLATILE = re.compile(r"\b(random|rand|uuid\w*|gen_random_uuid|nextval)\s*\(", re.IGNORECASE)


def conditions_in(scope: Scope) -> Iterator[tuple[object, exp.Expr]]:
    """Yields a query's conditions, each with the source that it is about."""
    select = scope.expression
    where, joins = select.args.get("where"), select.args.get("joins") or []
    # On the optional side of an outer join, leaving rows out early would make up rows of nulls.
    if where is None or any(join.side in ("RIGHT", "FULL") or join.method in ("ASOF", "POSITIONAL") for join in joins):
        return
    optional = {join.this.alias_or_name for join in joins if join.side}
    for condition in _conjuncts(where.this):
        if condition.find(exp.Query, exp.Window) or _VOLATILE.search(condition.sql("duckdb")):
            continue
        qualifiers = {column.table.lower() for column in condition.find_all(exp.Column)}
        for alias, (node, source) in scope.selected_sources.items():
            is_own = qualifiers == {alias.lower()} or (qualifiers == {""} and len(scope.selected_sources) == 1)
            is_plain = not node.args.get("sample") and not node.alias_column_names and not node.args.get("pivots")
            if is_own and is_plain and alias not in optional:
                yield source, condition


def _conjuncts(condition: exp.Expr) -> Iterator[exp.Expr]:
    condition = condition.unnest()
    if isinstance(condition, exp.And):
        yield from _conjuncts(condition.left)
        yield from _conjuncts(condition.right)
    else:
        yield condition
