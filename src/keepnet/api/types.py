"""The types and constants that the library's calls take and give, for front ends to name."""

from keepnet.crawling.run.explanations import FAULTS, SKIPS
from keepnet.crawling.run.progress import Control, StoppedError
from keepnet.crawling.run.request import RunRequest
from keepnet.crawling.run.schedule import NotDueError
from keepnet.store.cluster.workers import QUEUES, Cluster, Stage
from keepnet.store.maintenance.locking import MaintenanceReport
from keepnet.store.reading.pages import Page
from keepnet.store.reading.selection import WhichPages
from keepnet.store.reading.summaries import Run
from keepnet.store.rows.crawls import CHECK, CRAWL, SavedCrawl
from keepnet.store.rows.rules import SavedRule

__all__ = [
    "CHECK",
    "CRAWL",
    "FAULTS",
    "QUEUES",
    "SKIPS",
    "Cluster",
    "Control",
    "MaintenanceReport",
    "NotDueError",
    "Page",
    "Run",
    "RunRequest",
    "SavedCrawl",
    "SavedRule",
    "Stage",
    "StoppedError",
    "WhichPages",
]
