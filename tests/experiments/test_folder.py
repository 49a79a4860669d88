"""An output folder never costs a user a file."""

import pytest
from matplotlib.figure import Figure

from simstudy.errors import InputError
from simstudy.experiments.folder import Folder

STUDY = "seed: {}\nreplicates: 50\ndesign: {{n: 5, theta: [1]}}\nestimators: {{ols: ols}}\n"


def test_its_own_files_are_replaced(tmp_path):
    for value in (1, 2):
        Folder(tmp_path).rows("table", ["x"], [[value]])
    assert (tmp_path / "table.csv").read_text() == "x\n2\n"


def test_a_file_of_the_same_name_is_kept(tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(InputError, match=r"table\.csv is in the way"):
        Folder(tmp_path).rows("table", ["x"], [])
    assert (tmp_path / "table.csv").read_text() == "mine"


def test_an_edited_file_is_refused_before_any_work(tmp_path):
    Folder(tmp_path).rows("table", ["x"], [])
    (tmp_path / "table.csv").write_text("edited")
    with pytest.raises(InputError, match="changed since"):
        Folder(tmp_path)


def test_a_link_is_not_replaced(tmp_path):
    (tmp_path / "index.html").symlink_to(tmp_path / "not_there_yet.html")
    with pytest.raises(InputError, match="in the way"):
        Folder(tmp_path)


def test_an_interrupt_leaves_no_draft(tmp_path):
    def frames():
        yield
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Folder(tmp_path).animation("film", Figure((1, 1)), frames(), "")
    assert not list(tmp_path.iterdir())


def test_a_cube_of_another_study_is_kept(tmp_path):
    out = tmp_path / "out"
    (tmp_path / "study.yaml").write_text(STUDY.format(1))
    first = Folder(out, tmp_path).run("study")
    (tmp_path / "study.yaml").write_text(STUDY.format(2))
    with pytest.raises(InputError, match=r"study\.zarr; move it away"):
        Folder(out, tmp_path).run("study")
    (tmp_path / "study.yaml").write_text(STUDY.format(1))
    assert Folder(out, tmp_path).run("study").equals(first)
