"""What an alert says: events, the bounded message that holds them, and its text for mail and chat."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from keepnet.wording import clipped, excerpts, one_line, value_text

TROUBLE = "trouble"
Values = dict[str, Any]
_MOST_EVENTS, _MOST_BYTES, _LONGEST_VALUE, _LONGEST_LIST = 100, 200_000, 1000, 20
_LONGEST_TEXT, _LONGEST_SHOWN, _FIELDS_SHOWN = 1800, 120, 6  # Discord takes 2,000 characters


class Event(Struct, frozen=True, omit_defaults=True):
    change: str
    key: Any
    url: str | None
    old: Values | None
    new: Values | None
    message: str | None = None  # of trouble


class Message(Struct, frozen=True):
    id: str
    alert: str
    crawl: str
    run: int
    total: int  # of which `events` has the first
    events: list[Event]

    @property
    def title(self) -> str:
        counts = Counter(event.change for event in self.events)
        parts = [f"{count:,} {change}" for change, count in counts.items() if change != TROUBLE]
        if self.total > len(self.events):
            parts = [f"{self.total - counts[TROUBLE]:,} changes"]
        return one_line(f"{self.alert}: {', '.join([TROUBLE] * (TROUBLE in counts) + parts)} in {self.crawl}", 200)

    @property
    def text(self) -> str:
        paragraphs: list[str] = []
        for paragraph in ("\n".join(lines_of(event)) for event in self.events):
            if paragraphs and sum(len(one) + 2 for one in (*paragraphs, paragraph)) > _LONGEST_TEXT - 200:
                break
            paragraphs.append(clipped(paragraph, _LONGEST_TEXT - 200))
        more = self.total - len(paragraphs)
        ending = f"And {more:,} more. " * bool(more) + f"Run {self.run} of {clipped(self.crawl, 100)}."
        return "\n\n".join([*paragraphs, ending])


def trouble(message: str, url: str | None = None) -> Event:
    return Event(TROUBLE, None, url, None, None, one_line(message, _LONGEST_VALUE))


def lines_of(event: Event) -> Iterator[str]:
    if event.message is not None:
        yield f"Trouble: {event.message}"
    else:
        yield f"{event.change.capitalize()}: {one_line(value_text(event.key), 2 * _LONGEST_SHOWN)}"
        yield from (f"  {line}" for line in list(_details(event.old, event.new))[:_FIELDS_SHOWN])
    if event.url and event.url != event.key:
        yield f"  {one_line(event.url, 500)}"


def _details(old: Values | None, new: Values | None) -> Iterator[str]:
    for name, value in (new or old or {}).items():
        if not (old and new):
            yield from [f"{name}: {one_line(value_text(value), _LONGEST_SHOWN)}"] * (value not in (None, []))
        elif value != old.get(name):
            texts = (one_line(value_text(one)) for one in (old.get(name), value))
            yield f"{name}: " + " → ".join(excerpts(next(texts), next(texts), _LONGEST_SHOWN))


def first_of(events: Iterable[Event]) -> tuple[int, list[Event]]:
    """Counts events, and gives as many as a message holds, with long values cut."""
    total, size, kept = 0, 0, list[Event]()
    for total, event in enumerate(events, 1):
        if total <= _MOST_EVENTS and size < _MOST_BYTES:
            kept.append(_shortened(event))
            size += len(msgspec.json.encode(kept[-1]))
    return total, kept


def _shortened(event: Event) -> Event:
    old, new = ({**side} if side is not None else None for side in (event.old, event.new))
    for name in old.keys() & new.keys() if old and new else ():
        assert old is not None and new is not None
        if isinstance(old[name], str) and isinstance(new[name], str) and old[name] != new[name]:
            old[name], new[name] = excerpts(old[name], new[name], _LONGEST_VALUE)
    old, new = (side and {name: _short(value) for name, value in side.items()} for side in (old, new))
    return replace(event, key=_short(event.key), old=old, new=new)


def _short(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_short, value[:_LONGEST_LIST]), *["…"] * (len(value) > _LONGEST_LIST)]
    if isinstance(value, dict) and len(text := value_text(value)) > _LONGEST_VALUE:
        value = text
    return clipped(value, _LONGEST_VALUE) if isinstance(value, str) else value
