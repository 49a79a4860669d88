"""`simstudy run`."""

import time
from argparse import Namespace

from simstudy.api.run import default_out, run
from simstudy.engine.progress import progress_bar


def main(arguments: Namespace) -> None:
    started, out = time.monotonic(), arguments.out or default_out(arguments.study)
    with progress_bar() as progress:
        run(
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
    print(f"Cube:   {out}")
