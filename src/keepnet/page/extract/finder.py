"""One selector, spelled as in `--field`, that is run on whole pages to learn where they lead."""

from typing import Any

from turbohtml import Element

from keepnet.page.extract.conversions import converted
from keepnet.page.extract.items import matches_of
from keepnet.page.extract.matches import Json, Match, WholePage, text_of
from keepnet.page.extract.steps import chains_of
from keepnet.settings.rules.definition import bare_field


class Finder:
    def __init__(self, selector: str) -> None:
        field = bare_field(selector)
        self._chains = self._whole = chains_of(field, many=True)
        if field.json:  # within a list of its own, a list is one match
            self._whole = chains_of(bare_field(f"json:[({field.json[0]})]"), many=True)

    def urls(self, page: WholePage) -> list[str]:
        """Gives absolute URLs, with their fragments."""
        matches = (match for match in matches_of(self._chains, page, _ignore) if not _is_false(match))
        return list(filter(None, (converted(_as_reference(match), "url", page.document, None) for match in matches)))

    def value(self, page: WholePage) -> Any:
        """Gives the first value, with its type if it is JSON; or None if that is empty."""
        for match in matches_of(self._whole, page, _ignore):
            if isinstance(match, Json):
                value = match.value
            elif isinstance(match, Element) and match.attr("value") is not None:
                value = match.attr("value")
            else:
                value = text_of(match)
            return None if value is False or value in ("", [], {}) else value
        return None

    def holds(self, page: WholePage) -> bool:
        return any(not _is_false(match) for match in matches_of(self._chains, page, _ignore))


def _as_reference(match: Match) -> Match:
    if isinstance(match, Json) and isinstance(match.value, dict | list | bool):
        raise ValueError(f"it found {text_of(match)[:60]}, which is not a URL. Name the field that holds one")
    return match


def _is_false(match: Match) -> bool:
    value = match.value if isinstance(match, Json) else match
    return value.strip().lower() in ("", "false") if isinstance(value, str) else isinstance(match, Json) and not value


def _ignore(*_: object) -> None:
    """Drops a warning, which is about the reading of a field's value."""
