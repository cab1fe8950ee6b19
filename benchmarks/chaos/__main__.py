import argparse
import logging
import tempfile
from contextlib import nullcontext
from pathlib import Path

from rich.console import Console
from rich.table import Table

import benchmarks.chaos
from benchmarks.chaos.run import run_chaos
from tests.rig import Rig

parser = argparse.ArgumentParser(description=benchmarks.chaos.__doc__)
parser.add_argument("--kills", type=int, default=100)
parser.add_argument("--layout", choices=["up", "services"], default="up")
parser.add_argument("--broker", choices=["mosquitto", "embedded"], default="mosquitto")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs and the data")
options = parser.parse_args()
logging.disable(logging.WARNING)  # the feeds and the follower would report every outage
if options.keep:
    options.keep.mkdir()
with (
    nullcontext(options.keep.resolve()) if options.keep else tempfile.TemporaryDirectory() as folder,
    Rig(folder, options.broker) as rig,
):
    audit = run_chaos(rig, options.kills, options.layout, options.seed)
table = Table("measure", "count")
kills = {"kills": audit.kills.total()} | {
    f"  of {name}": count for name, count in sorted(audit.kills.items())
}
for section in kills, audit.counts, audit.failures:
    for name, count in section.items():
        table.add_row(name, f"{count:g}")
    table.add_section()
Console().print(table)
raise SystemExit(any(audit.failures.values()))
