"""`--keep-xhr`: what a page's scripts fetched becomes visits, in the transaction that commits the page."""

from keepnet.crawling.frontier.discovery import Discovery
from keepnet.model import Role, Standing, State, Via
from keepnet.store import Database
from keepnet.store.rows.pending import PendingCapture, save_captures
from keepnet.store.rows.runs import SavedRun
from keepnet.store.rows.urls import add_urls, save_bodies
from keepnet.store.rows.visits import Visit
from keepnet.urls.normal import host_of


def save_xhr(
    db: Database,
    run: SavedRun,
    discovery: Discovery,
    page: Visit,
    fetched: list[tuple[str, str | None, PendingCapture]],
) -> list[int]:
    """Gives the IDs of the captures that are new pages. That of a URL which has its own visit is only kept aside."""
    url_ids = add_urls(db, [key for key, _, _ in fetched])
    save_bodies(db, {key: body for key, body, _ in fetched if body is not None})
    known, new = discovery.visits.get_all(url_ids.values()), {}
    for index, (key, body, pending) in enumerate(fetched):
        was = known.get(url_id := url_ids[key])
        if was is not None and was.state != State.SKIPPED:
            pending.capture.standing = Standing.ASIDE
            continue
        visit = Visit(url_id, key, host_of(key), State.DONE, Role.PAGE, page.depth, page.url_id, Via.XHR, 0, True)
        visit.meta, visit.meta_from = page.meta, page.url_id if page.meta else None
        visit.body, visit.tallied_as = body, was.tallied_as if was else None
        known[url_id] = new[index] = visit
    capture_ids = save_captures(db, run.crawl_id, run.id, [(url_ids[key], pending) for key, _, pending in fetched])
    for index, visit in new.items():
        visit.capture_id = capture_ids[index]
    discovery.visits.save(new.values())
    if not discovery.reads_pages:
        return [capture_ids[index] for index in new]
    for visit in new.values():
        discovery.follow_again(visit)
    return []
