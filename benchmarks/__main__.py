"""Print the benchmark as Markdown tables: `make bench`, or `make bench ARGS="loops growth"`."""

import argparse
from functools import partial

from benchmarks import checks, estimators, figures, interfaces, parts, questions, studies, users
from benchmarks.own.libraries import libraries
from benchmarks.own.settling import settling
from benchmarks.own.sharing import sharing, sharing_growth
from benchmarks.verdicts.measuring import error_rates

SECTIONS = {
    "settling": partial(settling, 32_000),
    "settling_large": partial(settling, 128_000),
    "sharing": sharing,
    "libraries": libraries,
    "shortcuts": studies.shortcuts,
    "full_data": studies.full_data,
    "direct_calls": estimators.direct_calls,
    "loops": users.loops,
    "simdesign": users.simdesign,
    "r_functions": users.r_functions,
    "workers": users.workers,
    "parent": users.parent,
    "start_up": interfaces.start_up,
    "interfaces": interfaces.interfaces,
    "parts": interfaces.parts,
    "checks": checks.checks,
    "splitting": parts.splitting,
    "growth": interfaces.growth,
    "sharing_growth": sharing_growth,
    "figures": figures.figures,
    "verdicts": error_rates,
    "solutions": questions.solutions,
    "simsolve": questions.simsolve,
    "laws": questions.laws,
}

parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
names = parser.parse_args().sections or list(SECTIONS)
if unknown := set(names) - SECTIONS.keys():
    parser.error(f"no section {min(unknown)!r}; choose from {', '.join(SECTIONS)}")

missed = 0
for name in names:
    print(
        f"\n### {name}\n\n| Work; beside | Ours | Beside | Ratio | Target |\n|---|---|---|---|---|"
    )
    for row in SECTIONS[name]():
        print(row, flush=True)
        missed += not row.holds
print(f"\n{missed} rows missed their target.")
