import re
from pathlib import Path

import matplotlib.pyplot as plt

import simstudy


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "report.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    simstudy.run("toeplitz", ["replicates=20", "cluster=inline"])
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), {})
    plt.close("all")
    written = {each.name for each in tmp_path.glob("*.*")}
    assert written == {"table.tex", "coverage.pdf", "law.svg", "panels.pdf", "index.html"}
