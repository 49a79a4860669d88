"""The manual's studies and Python examples run."""

import re
import tomllib
from pathlib import Path

import pytest

import simstudy
from simstudy.study.text import read

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "docs/study.md", "docs/designs.md", "docs/estimators.md", "docs/own_code.md"]


def blocks(language):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [text for page in PAGES for text in pattern.findall((ROOT / page).read_text("utf-8"))]


@pytest.mark.parametrize("text", blocks("yaml"))
def test_studies(text, tmp_path):
    cube = simstudy.run(read(text), ["replicates=20"], tmp_path / "a.zarr")
    assert cube.status.isin([1, 4]).all()


@pytest.mark.parametrize("code", blocks("python"))
def test_examples(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    assert names["simstudy"] is simstudy


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_every_package_is_in_the_wheel():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([name, *path.parent.relative_to(ROOT / folder).parts])
        for name, folder in setuptools["package-dir"].items()
        for path in (ROOT / folder).rglob("__init__.py")
    }
    assert set(setuptools["packages"]) == found
