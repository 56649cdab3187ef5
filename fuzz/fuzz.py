"""Fuzzes one target for some seconds. Its corpus grows in .fuzz/, from one run to the next."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["keepnet"]):
    from support.fuzz_targets import SEEDS, TARGETS

ROOT = Path(__file__).parents[1]
name, seconds = sys.argv[1:]
corpus, finds = ROOT / ".fuzz" / name, ROOT / "tests" / "faults" / "finds"
for folder in (corpus, finds):
    folder.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(SEEDS[TARGETS[name]]):
    (corpus / f"seed-{number}").write_bytes(seed)
flags = [
    f"-max_total_time={seconds}",
    "-timeout=10",
    "-max_len=4096",
    "-verbosity=0",
    f"-artifact_prefix={finds}/{name}-",
]
atheris.Setup([sys.argv[0], str(corpus), "-print_final_stats=1", *flags], TARGETS[name])
atheris.Fuzz()
