"""Print pip constraints that hold each dependency at the lower bound in pyproject.toml."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["dask"], *extras["r"]]:
    name, lowest = requirement.split(">=")
    print(f"{name}=={lowest}")
