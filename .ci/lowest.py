"""Print pip constraints that hold every dependency of the package and its extras at its lower bound."""

import re
import sys
import tomllib
from pathlib import Path

FOR_DEVELOPERS = ("test", "lint")
project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [listed for name, listed in project["optional-dependencies"].items() if name not in FOR_DEVELOPERS]
for requirement in sum(extras, project["dependencies"]):
    if not (bound := re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)):
        sys.exit(f"{requirement} states no lower bound")
    print("==".join(bound.groups()))
