"""Reads the public benchmarks' pages, parts them by site, and scores text as they do."""

import json
import lzma
import re
from collections import Counter
from hashlib import sha256
from urllib.parse import urlsplit

HELD_BACK, TRIAL = 0, 1  # of five folds. Choices are made on the trial fold, and never on the first


def rows_in(path):
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def site_of(row):
    *_, name, ending = ["", "", *(labels := (urlsplit(row["url"] or "").hostname or row["id"]).split("."))]
    return ".".join(labels[-3:]) if name in ("co", "com", "org", "ac", "gov") else f"{name}.{ending}"


def fold_of(row, folds=5):
    return int.from_bytes(sha256(site_of(row).encode()).digest()[:4]) % folds


def words_of(text):
    return re.findall(r"\w+", (text or "").lower())


def shingles(words, size):
    return [tuple(words[start : start + size]) for start in range(max(len(words) - size + 1, bool(words)))]


def text_f1(found, wanted, size=1):
    """Gives the F1 between two texts' bags of words, or of runs of `size` words."""
    ours, theirs = (Counter(shingles(words_of(text), size)) for text in (found, wanted))
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total()) if ours or theirs else 1.0
