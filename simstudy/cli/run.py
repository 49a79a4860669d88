"""`simstudy run`."""

import shlex
import shutil
import time
from argparse import Namespace
from typing import TYPE_CHECKING

from simstudy.api.run import default_out, run
from simstudy.engine.progress import progress_bar
from simstudy.report.files import beside, destination
from simstudy.report.write import write_report

if TYPE_CHECKING:
    import xarray as xr


def main(arguments: Namespace) -> None:
    started, out = time.monotonic(), arguments.out or default_out(arguments.study)
    report = None if arguments.no_report else destination(beside(out))
    with progress_bar() as progress:
        cube = run(
            arguments.study,
            arguments.overrides,
            out,
            redo=arguments.redo,
            overwrite=arguments.overwrite,
            progress=progress,
        )
    print(
        f"Computed {progress.computed:,} fits and intervals in {time.monotonic() - started:.1f} s; "
        f"{progress.stored:,} were stored already.\n"
    )
    _print_results(cube)
    print(f"\nCube:   {out}", flush=True)
    if report:
        words = ["simstudy", "run", arguments.study, *arguments.overrides, "--out", str(out)]
        print(f"Report: {write_report(cube, report, command=shlex.join(words))}")


def _print_results(cube: "xr.Dataset") -> None:
    # Bad input is refused before these have to load.
    from simstudy.cli.terminal import print_table
    from simstudy.report.glance import glance
    from simstudy.report.tally import Tally

    table = glance(cube, shutil.get_terminal_size().columns)
    print(table.title)
    print_table(table.header, table.rows)
    for sentence in Tally.of(cube).troubles():
        print(f"\n{sentence}")
