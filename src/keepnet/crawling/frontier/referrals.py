"""Works out how a page's links count, and which of them are new. Nothing here does I/O."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from keepnet.crawling.scope.policy import Policy
from keepnet.model import Role, Skip, Use, Via
from keepnet.page.decoding import zstd
from keepnet.page.links import Links
from keepnet.store.rows.visits import Visit

_CACHED_URLS = 100_000
_NEVER = 2**62
_MAX_SITEMAP_NESTING = 5
_WORTH_COMPRESSING = 200  # links


class Referral(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """How URLs were reached."""

    use: Use | Skip
    depth: int
    via: Via
    parent_id: int | None = None
    tag: str = "a"
    hops: int = 0


Referred = tuple[Referral, list[str]]
_decoder = msgspec.msgpack.Decoder(list[Referred])


def referrals_in(links: Links, visit: Visit, policy: Policy) -> Iterator[Referred]:
    """Yields the links that a visit's page leads on to, before scope is applied."""
    if visit.role == Role.PROBE or visit.reason is not None:
        return
    reads_sitemaps = visit.via == Via.START or visit.role == Role.SITEMAP or policy.settings.sitemaps
    for group in links.groups:
        use = policy.use_of(group, nofollow=links.nofollow)
        # HTML that came back for an image is not crawled.
        if use is None or (visit.role == Role.REQUISITE and group.tag != "css"):
            continue
        if use is Use.SITEMAP:
            referral = Referral(use, 0, Via.SITEMAP, visit.url_id, hops=visit.hops + 1)
        elif use is Use.ENTRY:
            referral = Referral(use, 1, Via.ENTRY, visit.url_id)
        else:
            depth = visit.depth + (group.use is not Use.REQUISITE or use is Use.PAGE)
            referral = Referral(use, depth, Via.LINK, visit.url_id, group.tag)
        if referral.via is Via.LINK or (reads_sitemaps and referral.hops <= _MAX_SITEMAP_NESTING):
            # A page that links to itself has not been found by a link.
            yield referral, [url for url in group.urls if url != visit.url] if visit.via == Via.ENTRY else group.urls


class SeenCache:
    """Remembers the least depth at which recent URLs were met. It may forget: the database is the exact seen set."""

    def __init__(self) -> None:
        self._depths: dict[object, dict[str, int]] = defaultdict(dict)  # for each kind of link that scope tells apart

    def take_new(self, urls: Sequence[str], referral: Referral) -> list[str]:
        """Gives the URLs that have not been met at this depth or less, and notes them."""
        depths = self._depths[referral.use, referral.tag in ("frame", "iframe"), referral.via is Via.START]
        depth, depth_of = referral.depth, depths.get
        if new := [url for url in urls if depth_of(url, _NEVER) > depth]:
            depths.update(dict.fromkeys(new, depth))
            if len(depths) > _CACHED_URLS:  # the older part goes, and what every page links to is soon back
                for url in list(depths)[: -_CACHED_URLS // 2]:
                    del depths[url]
        return new

    def clear(self) -> None:
        self._depths.clear()


def pack_referred(referred: list[Referred]) -> tuple[bytes, int]:
    """Gives their bytes and their count. Millions of links may wait for the coordinator, so many are compressed."""
    packed, count = msgspec.msgpack.encode(referred), sum([len(urls) for _, urls in referred])
    return zstd.compress(packed, 1) if count > _WORTH_COMPRESSING else packed, count


def unpack_referred(packed: bytes, count: int) -> list[Referred]:
    return _decoder.decode(zstd.decompress(packed) if count > _WORTH_COMPRESSING else packed)
