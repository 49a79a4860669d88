"""Cubes on moto's S3 server, in a network that has nothing else."""

import json
import subprocess
import sys

import pytest
from runs import (
    LASSO,
    Command,
    assert_same,
    clean,
    environment,
    files,
    in_network_of,
    one_cell,
    paced,
    service,
    start,
    study,
)

pytestmark = pytest.mark.services

KEY, SECRET = "DUMMYKEYFORTESTS", "dummy-secret-for-tests"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    env = environment(
        AWS_ENDPOINT_URL="http://127.0.0.1:9000",
        AWS_ACCESS_KEY_ID=KEY,
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=str(folder / "none"),
        AWS_SHARED_CREDENTIALS_FILE=str(folder / "none"),
        NO_PROXY="127.0.0.1",
        no_proxy="127.0.0.1",
    )
    with service("s3", folder, env) as pid:
        yield {"prefix": in_network_of(pid), "env": env}


def python(s3, code):
    command = [
        *s3["prefix"],
        sys.executable,
        "-c",
        f"import s3fs; s3 = s3fs.S3FileSystem(); {code}",
    ]
    return subprocess.check_output(command, env=s3["env"], text=True)


def fetched(s3, url, folder):
    python(s3, f"s3.get({url!r}, {str(folder)!r}, recursive=True)")
    return folder


def test_a_cube_on_s3_grows_is_read_and_holds_no_credentials(s3, tmp_path):
    url = "s3://studies/deep/grown.zarr"
    said = start(study(estimators={"lasso": LASSO}), tmp_path, out=url, **s3).ends()
    text = study(replicates=157, intervals=["naive"], cluster={"workers": 2})
    (tmp_path / "study.yaml").write_text(json.dumps(text))
    said += Command("run", "study.yaml", "--out", url, cwd=tmp_path, **s3).ends()
    assert "412 were stored" in said and "through this process" not in said
    assert (tmp_path / "results" / "grown.html").exists()
    said += Command("status", url, **s3).ends()
    said += Command("report", url, "--out", tmp_path / "again.html", **s3).ends()
    assert "Complete." in said

    expected = clean(text)
    assert_same(fetched(s3, url, tmp_path / "copy.zarr"), expected)
    plain = python(s3, f"import xarray; print(float(xarray.open_zarr({url!r}).estimate.max()))")
    assert float(plain) == expected.estimate.max()
    for data in (said.encode(), *files(tmp_path).values()):
        assert KEY.encode() not in data and SECRET.encode() not in data


def test_a_second_run_is_refused_and_a_dead_one_does_not_block(s3, tmp_path):
    url, log = "s3://studies/locked.zarr", tmp_path / "log"
    text = one_cell(replicates=10_000, estimators={"slow": paced(0.01, log=str(log))})
    with start(text, tmp_path, out=url, **s3) as run:
        run.until(lambda: log.exists() and len(log.read_text().split()) > 300)
        assert "another run is writing" in start(text, tmp_path, out=url, **s3).ends(2)
    said = start(text, tmp_path, "replicates=100", out=url, **s3).ends()
    assert "is locked" in said and "100 were stored" in said
    assert "is locked" not in start(text, tmp_path, "replicates=100", out=url, **s3).ends()


def test_overwrite_spares_other_objects(s3, tmp_path):
    url = "s3://studies/mine.zarr"
    python(s3, "s3.pipe('studies/papers/draft.txt', b'mine')")
    for other in ("s3://studies/papers", "s3://studies/papers/draft.txt"):
        said = start(one_cell(), tmp_path, "--overwrite", out=other, **s3).ends(2)
        assert "not a simstudy cube" in said
    start(one_cell(intervals=["naive"]), tmp_path, out=url, **s3).ends()
    python(s3, "s3.pipe('studies/mine.zarr/notes.txt', b'mine')")
    start(one_cell(seed=8), tmp_path, "--overwrite", out=url, **s3).ends()
    copy = fetched(s3, url, tmp_path / "copy.zarr")
    assert_same(copy, clean(one_cell(seed=8)))
    assert (copy / "notes.txt").exists() and not (copy / "lower").exists()


def test_a_missing_bucket_or_missing_credentials_are_bad_input(s3, tmp_path):
    assert "no such bucket" in start(one_cell(), tmp_path, out="s3://absent/a.zarr", **s3).ends(2)
    env = {key: each for key, each in s3["env"].items() if each not in (KEY, SECRET)}
    run = start(one_cell(), tmp_path, out="s3://studies/a.zarr", prefix=s3["prefix"], env=env)
    assert "credentials" in run.ends(2)
