"""Running an experiment, and setting its claims on a page."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from simstudy import plot
from simstudy.errors import InputError, unknown
from simstudy.report import Beside, Code, Links, Section, Table

from . import names
from .checks import AGREES, STANDARD_ERRORS
from .folder import INDEX, Folder
from .paper import Claim, Paper

_HOW_TO_READ = (
    "A simulated number has its Monte-Carlo standard error in parentheses. A proportion of 0 or 1 "
    "has its 95% interval instead, and a distance between cdfs the width of the DKW band. A number "
    f"agrees with an expected value within {STANDARD_ERRORS} standard errors (for proportions and "
    "distances, an exact range of the same confidence), plus any allowance shown beside that "
    "value. It agrees with an inequality if its whole range does, and is undecided if only a part "
    "does. A claim takes the worst verdict of its checks."
)
_HOW_TO_RERUN = (
    "In this page's folder, the first command writes the page again from the cubes beside it. Each "
    "study is a file that also runs on its own, with any changes."
)


@dataclass(frozen=True)
class Outcome:
    name: str
    paper: Paper
    claims: Sequence[Claim]
    page: Path


def reproduce(
    name: str,
    out: str | Path = "results",
    *,
    replicates: int | None = None,
    on_claim: Callable[[Claim], None] = lambda _: None,
) -> Outcome:
    """Run one experiment, and write `out/name/index.html` with its figures and tables beside it.

    `replicates` replaces the number in each of its studies. `on_claim` is told of each verdict.
    """
    if name not in names():
        raise InputError(unknown("experiment", name, names()))
    module = import_module(f"{__package__}.{name}.paper")
    folder = Folder(Path(out, name), Path(__file__).parent / name / "studies", replicates)
    paper: Paper = module.PAPER
    claims: list[Claim] = []
    sections: list[Section] = []
    with plot.style():
        for part in paper.parts:
            listed = len(folder.written)
            for claim in part(folder):
                claims.append(claim)
                sections.append(_section(claim, folder.written[listed:]))
                listed = len(folder.written)
                on_claim(claim)
    header = ["claim", "quantity", "value", "mcse", "low", "high", "expected", "expectation"]
    folder.rows("checks", [*header, "verdict"], _rows(claims))
    summary = Section(
        "Summary", [*paper.introduction, _verdicts(claims), _HOW_TO_READ, _links(["checks.csv"])]
    )
    commands = f"simstudy reproduce {name} --out ..\nsimstudy run studies/NAME.yaml seed=1"
    sections = [summary, *sections, Section("Running it again", [_HOW_TO_RERUN, Code(commands)])]
    return Outcome(name, paper, claims, folder.page(paper.title, sections, paper.source))


def write_overview(folder: Folder, outcomes: Sequence[Outcome]) -> Path:
    """One page that leads to those of several experiments."""
    sections = [
        Section(
            each.paper.title,
            [each.paper.source, Links({each.name: f"{each.name}/{INDEX}"}), _verdicts(each.claims)],
        )
        for each in outcomes
    ]
    return folder.page("Published studies, reproduced", sections)


def _section(claim: Claim, files: Sequence[str]) -> Section:
    words = [claim.statement, claim.setting, f"Verdict: {claim.verdict}."]
    rows = [[it.quantity, it.ours.text, it.expectation, it.verdict] for it in claim.checks]
    table = Table(["Quantity", "Ours", "Expected", "Verdict"], rows)
    return Section(claim.title, [Beside(words, claim.pictures), table, _links(files)])


def _links(files: Sequence[str]) -> Links:
    return Links({name: name for name in files})


def _verdicts(claims: Sequence[Claim]) -> Table:
    rows = []
    for claim in claims:
        counts = Counter(check.verdict for check in claim.checks)
        rows.append([claim.title, f"{counts[AGREES]} of {counts.total()}", claim.verdict])
    return Table(["Claim", "Checks that agree", "Verdict"], rows)


def _rows(claims: Sequence[Claim]) -> Iterator[list[object]]:
    for claim in claims:
        for it in claim.checks:
            numbers = [it.ours.value, it.ours.mcse, it.ours.low, it.ours.high, it.expected]
            yield [claim.title, it.quantity, *numbers, it.expectation, it.verdict]
