"""Measures Loadstone beside its peers and prints the tables of docs/performance.md."""

import argparse
import itertools
import json
import os
import platform
import re
import sys
from functools import reduce
from pathlib import Path

from bounds import CHECKS, HEADING, prepared
from entrants import Entrants
from measure import race
from rows import KINDS, NEED_RELEASED, ROWS, TABLES, WORKLOADS


def memory_bytes():
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def machine():
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    memory = memory_bytes() >> 30
    return f"{os.cpu_count()} cores of {processor or platform.machine()}, {memory} GiB"


def join_overlapping(heats, field):
    """Adds `field` to `heats`, so that an entrant runs only once and beside all its rivals."""
    apart = [heat for heat in heats if not set(heat) & set(field)]
    joined = itertools.chain(*(heat for heat in heats if heat not in apart), field)
    return [*apart, list(dict.fromkeys(joined))]


def time_all(fields, workload, runs):
    """Yields the timings of some entrants at a time, until all of `fields` have run."""
    heats = reduce(join_overlapping, fields, [])
    # Each entrant may hold the model, and the page cache both its files.
    if (max(map(len, heats), default=0) + 2) * workload.size < memory_bytes():
        for heat in heats:
            workload.settle_in_page_cache(*(entrant.kind for entrant in heat))
            yield race(heat, runs)
        return
    for kind in KINDS:
        for entrant in itertools.chain(*heats):
            if entrant.kind == kind:
                workload.settle_in_page_cache(kind)
                yield race([entrant], runs)


def compare(names, entrants, kinds, runs):
    """Yields each row's name and file, with our seconds and the peer's, once they are known."""
    workload = entrants.workload
    fields = {
        (name, kind): [row.ours(entrants, kind), *row.peers(entrants, kind)]
        for name, kind in itertools.product(names, kinds)
        if workload.name in (row := ROWS[name]).workloads and kind in row.kinds
    }
    timings = {}
    for more in time_all(fields.values(), workload, runs):
        timings |= more
        for (name, kind), field in fields.items():
            if set(field) <= timings.keys():
                ours, *peers = (getattr(timings[each], ROWS[name].measure) for each in field)
                yield name, f"{workload.name}.{kind}", [ours, ROWS[name].choose(peers)]


def print_table(heading, lines):
    if lines:
        print()
        for cells in heading, ["---"] * len(heading), *lines:
            print("| " + " | ".join(cells) + " |")


def cell(row, seconds):
    """How many times as fast ours is, in bold if it misses the target, and our milliseconds."""
    if seconds is None:
        return ""
    ours, peer = seconds
    ratio = round(peer / ours, 2)
    mark = "**" * (ratio < round(row.target or 0, 2))
    return f"{mark}{ratio:.2f}{mark} ({1000 * ours:,.0f})"


def print_tables(results):
    for table in TABLES.values():
        rows = [(row, results[name]) for name, row in table.items() if name in results]
        files = [f"{workload}.{kind}" for workload, kind in itertools.product(WORKLOADS, KINDS)]
        files = [file for file in files if any(file in measured for _, measured in rows)]
        targets = any(row.target for row in table.values())
        lines = [
            [row.work, row.beside]
            + [f"{row.target:.2f}" if row.target else ""] * targets
            + [cell(row, measured.get(file)) for file in files]
            for row, measured in rows
        ]
        print_table(["Work", "Beside", *["Target"] * targets, *files], lines)
    print_table(HEADING, [line for name in CHECKS for line in results.get(name, ())])


def parse_options():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("build/bench-data"),
        help="where workloads are made and kept; all of them take 27 GiB, and uploads 10 more",
    )
    parser.add_argument(
        "--rows",
        nargs="*",
        choices=[*TABLES, *ROWS, *CHECKS],
        default=[*TABLES, *CHECKS],
        help=f"{', '.join(TABLES)} are whole tables; with none, the workloads are only made",
    )
    for flag, choices in (("workloads", WORKLOADS), ("kinds", KINDS)):
        parser.add_argument(f"--{flag}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--runs", type=int, default=6, help="rounds, of which the first warms up")
    parser.add_argument("--released", type=Path, help="loadstone-server as built from 045adb9")
    parser.add_argument(
        "--results", type=Path, help="a JSON file in which the figures of several runs add up"
    )
    options = parser.parse_args()
    options.rows = [name for word in options.rows for name in TABLES.get(word, [word])]
    if options.runs < 2:
        parser.error("--runs must be 2 or more, since the first round warms up")
    if options.released is None and set(NEED_RELEASED) & set(options.rows):
        print(f"without --released, {' and '.join(NEED_RELEASED)} are left out", file=sys.stderr)
        options.rows = [name for name in options.rows if name not in NEED_RELEASED]
    return options


def main():
    options = parse_options()
    folder = options.data.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    # For a row, our seconds and the peer's by file; for a check, its lines.
    stored = options.results
    results = json.loads(stored.read_text()) if stored and stored.exists() else {}

    def record(name, value):
        results[name] = value
        if stored:
            stored.write_text(json.dumps(results, indent=1))

    names = [name for name in options.rows if name in ROWS]
    for workload in options.workloads:
        if options.rows and not any(workload in ROWS[name].workloads for name in names):
            continue
        entrants = Entrants(prepared(folder, workload), options.released)
        for name, file, seconds in compare(names, entrants, options.kinds, options.runs):
            record(name, results.get(name, {}) | {file: seconds})
    for name in options.rows:
        if name in CHECKS:
            record(name, list(CHECKS[name](folder)))
    print(machine())
    print_tables(results)


if __name__ == "__main__":
    main()
