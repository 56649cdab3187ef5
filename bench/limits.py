"""What must stay small or quick: a 2 GB mirror's memory, a long render's memory, --help, and stopping."""

import os
import signal
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from measuring import KEEPNET, OPENJDK, measure, resident_sizes
from support.programs import nginx

APP = """<div id="root"></div><script>
const number = Number(location.search.slice(3));
root.innerHTML = [1, 2, 3].map((step) => `<a href="?n=${(3 * number + step) % 500}">next</a>`).join("");</script>"""

with TemporaryDirectory() as folder, nginx(folder) as site:
    print(f"--help: {median(measure([KEEPNET, 'crawl', '--help'], folder).cpu for _ in range(9)):.2f} s of CPU")

    with Path(folder, "big.bin").open("wb") as file:
        for _ in range(2048):
            file.write(os.urandom(2**20))
    cost = measure([KEEPNET, "crawl", site.url + "big.bin", "--mirror", "copy", "--store", "big"], folder)
    subprocess.run(["cmp", Path(folder, "big.bin"), next(Path(folder).glob("copy/*/big.bin"))], check=True)
    print(f"A 2 GB file mirrored: {cost.seconds:.0f} s, {cost.memory:.0f} MB", flush=True)

    Path(folder, "index.html").write_text(APP)
    site.take_log()
    sizes = []
    cost = measure(
        [KEEPNET, "crawl", site.url + "?n=0", "--render", "auto"],
        folder,
        inspect=lambda pid: sizes.append(sum(resident_sizes(pid))),
    )
    fifths = [max(sizes[part * len(sizes) // 5 : (part + 1) * len(sizes) // 5]) for part in range(5)]
    print(f"{len(site.take_log())} pages rendered in {cost.seconds:.0f} s; peak MB in each fifth:", *map(round, fifths))

with TemporaryDirectory() as folder, nginx(OPENJDK) as site:
    delays = []
    for _ in range(4):
        with subprocess.Popen(
            [KEEPNET, "crawl", "-q", site.url, "--host-concurrency", "32", "--restart"], cwd=folder
        ) as child:
            time.sleep(3)
            child.send_signal(signal.SIGTERM)
            sent = time.monotonic()
        delays.append(time.monotonic() - sent)
    print(f"SIGTERM at full speed: at most {max(delays):.2f} s to save and exit")
