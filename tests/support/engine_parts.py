"""The coordinator's parts on a real store, with no fetcher and no network."""

from contextlib import contextmanager
from types import SimpleNamespace

from keepnet.crawling.frontier.queue import Frontier
from keepnet.crawling.frontier.referrals import Referral
from keepnet.crawling.frontier.shard import WholeRun
from keepnet.crawling.run import state
from keepnet.crawling.run.local import crawl_for
from keepnet.crawling.run.plan import Plan
from keepnet.crawling.run.progress import Control
from keepnet.crawling.scope.crawl_policy import CrawlPolicy
from keepnet.model import Use, Via
from keepnet.settings.crawl import CrawlSettings
from keepnet.store.storage import Storage


@contextmanager
def begun_run(urls, **settings):
    policy = CrawlPolicy(CrawlSettings(**settings), urls)
    plan = Plan("crawl", "s", urls, policy)
    with Storage("none") as storage:
        crawl, run, discovery, _ = state.begin(storage.db, plan, crawl_for(storage, plan).id, Control())
        shard = WholeRun(discovery.visits, policy)
        frontier = Frontier(discovery.visits, policy, shard)
        frontier.look_up(discovery.visits.queued_hosts())
        yield SimpleNamespace(
            db=storage.db,
            policy=policy,
            crawl=crawl,
            run=run,
            discovery=discovery,
            visits=discovery.visits,
            shard=shard,
            frontier=frontier,
        )


def link_at(depth, parent_id=None):
    return Referral(Use.PAGE, depth, Via.LINK, parent_id)
