"""Print the error rates of verdicts on any set of cases, and the cases that went wrong."""

import argparse

from benchmarks.verdicts.measuring import DESIGNS, SEEDS, SETS, score

parser = argparse.ArgumentParser(prog="python -m benchmarks.verdicts", description=__doc__)
parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
parser.add_argument("--first-seed", type=int, default=SEEDS.start)
parser.add_argument("--seeds", type=int, default=len(SEEDS))
arguments = parser.parse_args()
seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)

print("| Cases | Design | True match | True miss | False match | False refuted | Cost | Wrong |")
print("|---" * 8 + "|")
for name in arguments.sets:
    for label in arguments.designs:
        found = score(SETS[name], DESIGNS[label], seeds)
        cells = [name, label, *(f"{value:.1f}%" for value in found.percentages())]
        wrong = ", ".join(f"{case} × {count}" for case, count in found.wrong.most_common())
        print(f"| {' | '.join(cells)} | {wrong} |", flush=True)
