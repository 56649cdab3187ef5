"""Works out how a page's links count, and which of them are new. Nothing here does I/O."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from keepnet.crawling.scope.policy import Policy
from keepnet.model import Role, Skip, Use, Via
from keepnet.page.http.decoding import zstd
from keepnet.page.linking.links import FILE_TAGS, Details, Links
from keepnet.store.rows.captures import Capture
from keepnet.store.rows.visits import Visit
from keepnet.urls.keys import key_for
from keepnet.urls.normal import fragment_of

AS_WRITTEN = (Via.NEXT, Via.XHR)  # --drop-param leaves these alone
_CACHED_URLS = 100_000
_NEVER = 2**62
_MAX_SITEMAP_NESTING = 5
_WORTH_COMPRESSING = 200  # links
_VIA_OF_USE = {Use.NEXT: Via.NEXT, Use.XHR: Via.XHR}
_NO_DEEPER = (Use.REQUISITE, Use.NEXT, Use.XHR)


class Referral(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """How URLs were reached."""

    use: Use | Skip
    depth: int
    via: Via
    parent_id: int | None = None
    tag: str = "a"
    hops: int = 0
    details: Details | None = None

    @property
    def is_link(self) -> bool:
        """Says whether a visitor could come this way. A feed's entries and `<link>` elements have the tag `link`."""
        return self.via in (Via.START, Via.LINK, Via.REDIRECT, Via.NEXT) and self.tag != "link"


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
        if use is None or (visit.role == Role.REQUISITE and group.tag not in FILE_TAGS):
            continue
        if use is Use.SITEMAP:
            referral = Referral(use, 0, Via.SITEMAP, visit.url_id, hops=visit.hops + 1)
        elif use is Use.ENTRY:
            referral = Referral(use, 1, Via.ENTRY, visit.url_id)
        else:
            depth = visit.depth + (group.use not in _NO_DEEPER or use is Use.PAGE)
            referral = Referral(
                use, depth, _VIA_OF_USE.get(group.use, Via.LINK), visit.url_id, group.tag, 0, group.details
            )
        if use not in (Use.SITEMAP, Use.ENTRY) or (reads_sitemaps and referral.hops <= _MAX_SITEMAP_NESTING):
            # A page that links to itself has not been found by a link.
            yield referral, [url for url in group.urls if url != visit.url] if visit.via == Via.ENTRY else group.urls


def redirected(visit: Visit, capture: Capture) -> tuple[str, str | None]:
    """Gives the key and the body that a redirect leads to. Only 307 and 308 repeat a POST (RFC 9110, 15.4)."""
    assert capture.redirect is not None
    if visit.body is not None:
        body = visit.body if capture.status in (307, 308) else None
        return key_for(capture.redirect, body), body
    return capture.redirect + fragment_of(visit.url), None  # a hash route is kept (10.2.2)


class SeenCache:
    """Remembers the least depth at which recent URLs were met. It may forget: the database is the exact seen set."""

    def __init__(self) -> None:
        self._depths: dict[object, dict[str, int]] = defaultdict(dict)  # for each kind of link that scope tells apart

    def take_new(self, urls: Sequence[str], referral: Referral) -> list[str]:
        """Gives the URLs that have not been met at this depth or less, and notes them."""
        if referral.details is not None:  # the URL may be known, and these still news
            return list(urls)
        depths = self._depths[
            referral.use, referral.tag in ("frame", "iframe"), referral.via is Via.START, referral.tag == "link"
        ]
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
