"""The SOM and NeuroScale beside their peers, one thread each: `python -m benchmarks.maps [--quick]`.

The peers come from the `peers` dependency group. `--quick` shortens the runs and leaves out the slow peers.
"""

import argparse
import os

from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks import maps_neuroscale, maps_som

PARTS = {"som": maps_som.rows, "neuroscale": maps_neuroscale.rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=PARTS)
    options = parser.parse_args()
    os.environ["NUMBA_NUM_THREADS"] = "1"
    for name in [options.only] if options.only else PARTS:
        table = Table("measure", "target", "measured", "peers", title=f"{name}: CPU time on one thread")
        with threadpool_limits(1):
            for row in PARTS[name](options.quick):
                table.add_row(*row)
        Console().print(table)


if __name__ == "__main__":
    main()
