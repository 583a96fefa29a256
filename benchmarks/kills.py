"""Kill runs at random moments: no stored loss may be lost, and no result may change.

Run it as `python -m benchmarks.kills [KILLS [SEED]]`.
"""

import hashlib
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks import normal_mean as study
from benchmarks.timing import COMMAND, call, seconds


def stored_blocks(folder: Path) -> set[tuple[str, int, str]]:
    """Read the store as any other process would, while a run may be writing to it."""
    try:
        uri = f"{(folder / 'results.sqlite').as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, uri=True, timeout=30)) as store:
            rows = store.execute("SELECT sample, start, losses FROM segments").fetchall()
    except sqlite3.OperationalError:  # It has not been made yet.
        return set()
    return {(sample, start, hashlib.sha256(blob).hexdigest()) for sample, start, blob in rows}


def _kill(process: psutil.Popen, moments: random.Random) -> None:
    """Strike the parent alone or its workers too, and see that no worker is left."""
    family = process.children(recursive=True)
    for victim in [process, *(family if moments.random() < 0.5 else [])]:
        victim.kill()
    process.wait()
    _, alive = psutil.wait_procs(family, timeout=3)
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive), "a worker lives on"


def main(wanted: int = 100, seed: int = 0) -> None:
    config = study.config([16, 64, 256], 0, "observe", "mean", "median")
    config["replicates"] = {"precision": 0.007}
    config["theta"] = {"use": f"{study.__file__}:truth", "worst_over": {"mu": [0, 1]}}
    moments, kills, finished = random.Random(seed), 0, 0
    with tempfile.TemporaryDirectory() as name:
        path, unbroken = Path(name, "study.yaml"), Path(name, "unbroken")
        path.write_text(json.dumps(config))
        length = seconds(lambda: call(*COMMAND, "run", path, "--out", unbroken))
        while kills < wanted:
            out = Path(name, f"run{finished}")
            while True:
                command = [*COMMAND, "run", path, "--out", out, "--jobs", moments.choice("123")]
                process = psutil.Popen(
                    command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                )
                time.sleep(moments.uniform(0, length / 3))
                before = stored_blocks(out)
                if kills == wanted or process.poll() is not None:
                    break
                _kill(process, moments)
                kills += 1
                assert before <= stored_blocks(out), "a stored block was lost"
            assert process.wait() == 0
            for table in ("risks.csv", "rates.csv", "comparisons.csv"):
                assert (out / table).read_bytes() == (unbroken / table).read_bytes(), table
            finished += 1
    print(f"{kills} kills in {finished} runs: no block was lost, and every table is the same.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
