"""The nearest name that exists."""

from difflib import get_close_matches
from itertools import islice
from os.path import commonprefix, splitext

_MOST_COMPARED = 200


def nearest(name: str, known: list[str]) -> str | None:
    folded = name.casefold()
    if same := next((other for other in known if other.casefold() == folded), None):
        return same
    if len(known) > _MOST_COMPARED:  # comparing is slow, and a near name starts or ends alike
        known = sorted(
            known, key=lambda other: -len(commonprefix([name, other])) - len(commonprefix([name[::-1], other[::-1]]))
        )
    # Without extensions, which would make every short name look like every other.
    stems = {splitext(other)[0].casefold()[:200]: other for other in islice(known, _MOST_COMPARED)}  # noqa: PTH122
    close = get_close_matches(splitext(folded)[0][:200], stems, n=1, cutoff=0.75)  # noqa: PTH122
    return stems[close[0]] if close else None
