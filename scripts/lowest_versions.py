"""Prints constraints that pin each direct dependency to the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
extras = [one for name in ("render", "web", "cluster") for one in project["optional-dependencies"][name]]
for requirement in project["dependencies"] + extras:
    name, version = re.match(r"([\w.-]+)(?:\[\w+\])?[>=]=([\d.]+)", requirement).groups()
    print(f"{name}=={version}")
