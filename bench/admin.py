"""How long the admin's pages take with a million captures in the store and a crawl running."""

import re
import time
from statistics import median

from large_store import large_store
from support.admin import serving
from support.running import process

PATHS = (
    *("/dashboard/", "/dashboard/?span=7+days", "/crawls/", "/crawls/1/", "/pages/", "/pages/?q=HashMap"),
    *("/pages/?q=matches-nothing", "/pages/?status=5xx", "/pages/?crawl=1&before=500000", "/pages/2/?tab=links+in"),
    *("/pages/2/?tab=versions", "/rules/", "/rules/titles/", "/rules/titles/items/", "/rules/-/new/", "/metrics"),
    *("/crawls/2/", "/crawls/?state=needs+attention", "/rules/titles/edit/", "/alerts/", "/alerts/-/new/?rule=titles"),
)


with large_store(runs=1) as site:
    print("Seconds: the median and the worst of 7")
    with serving() as admin, process("crawl", site.url, "--name", "running", "--rate", "200/s") as crawl:
        admin.log_in()
        item = re.findall(r'href="../(item/.*?)"', admin.get("/rules/titles/items/").text)[0]
        for path in (*PATHS, "/rules/titles/" + item):
            times = []
            for _ in range(7):
                started = time.monotonic()
                assert admin.get(path).status == 200
                times.append(time.monotonic() - started)
            print(f"{median(times):6.3f} {max(times):6.3f}  {path[:60]}")
        assert crawl.poll() is None, "the crawl ended before the measuring did"
