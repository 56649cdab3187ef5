"""Finds the modules that JavaScript imports, without running it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from turbohtml import Node

# Strings are not tracked: one quote in a regular expression would hide the rest of a minified file.
_COMMENT = re.compile(r"(?:^[ \t]*+/\*|/\*\*(?=\s))(?s:.*?)(?:\*/|\Z)|^[ \t]*+//.*+|(?<=\s)//(?=\s).{0,300}+$", re.M)
_IMPORT = re.compile(
    r"""(?<![\w$.'"`])(?:
        (?:import|export)\b(?:[\w$\s*,]{0,200}+(?:\{[^{}]{0,20000}+\}\s*+)?(?:from\s*+)?|\s*+\(\s*+(?:/\*[^*]*+\*/\s*+)*+)
        (?P<quote>["'`])(?P<module>[^"'`\n$]{1,2000}+)(?P=quote)(?!\s*+\+)
        |new\s++URL\(\s*+["'`](?P<file>[^"'`\n$]{1,2000}+)["'`]\s*+,\s*+import\.meta\.url
    )""",
    re.VERBOSE,
)
_LOCATED = ("./", "../", "/", "http://", "https://")


def is_script(media_type: str | None) -> bool:
    return media_type is not None and media_type.endswith(("javascript", "ecmascript"))


def imports_in(source: str, prefixes: dict[str, str] | None = None) -> Iterator[str]:
    """Yields references. A bare name, such as `react`, is one only by a prefix of the page's import map."""
    for match in _IMPORT.finditer(_COMMENT.sub("", source)) if "import" in source or "export" in source else ():
        name = match["module"] or match["file"]
        if match["module"] and match[0].startswith("export") and "from" not in match[0]:  # export default "/a"
            continue
        if not name.endswith("/") and (match["file"] or name.startswith(_LOCATED)):
            yield name
        elif prefixes and (prefix := name.partition("/")[0] + "/") in prefixes:
            yield prefixes[prefix] + name.removeprefix(prefix)


def imports_of_page(tree: Node) -> Iterator[str]:
    """Yields what a page's import map names, and what its inline scripts import."""
    prefixes = {}
    for script in tree.iter_elements(("script",)):
        kind = (script.attr("type") or "module").strip().lower()
        if kind == "importmap":
            for name, target in _mapped(script.text):
                if target.endswith("/"):
                    prefixes[name] = target
                else:
                    yield target
        elif kind == "module" or is_script(kind):
            yield from imports_in(script.text, prefixes)


def _mapped(import_map: str) -> list[tuple[str, str]]:
    with suppress(ValueError, RecursionError, AttributeError):
        parsed = json.loads(import_map)
        tables = [parsed.get("imports", {}), *parsed.get("scopes", {}).values()]
        return [(name, target) for table in tables for name, target in table.items() if isinstance(target, str)]
    return []
