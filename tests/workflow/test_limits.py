"""What is outsized, or has had a mishap, gets a quick message."""

import ctypes
import os
import resource
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldseal.errors import InputError
from foldseal.format import expansion
from foldseal.format.tables import read_table, write_table
from tests.bundle.forgery import rebind_all, sha256
from tests.bundle.test_tampering import FIT, refused, writable_copy
from tests.project import BIN


def capped(*arguments, cwd=None, before=lambda: None):
    """With 1 GB of data and 20 s of the processor."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        before()

    ran = subprocess.run(
        [BIN / "foldseal", *arguments], cwd=cwd, preexec_fn=limit, capture_output=True, text=True, check=False
    )
    assert "Traceback" not in ran.stderr
    return ran.returncode, ran.stderr


def many_rows(data):
    piece = pa.table({"unit": pa.repeat("f0", 10**6), "item": np.zeros(10**6, dtype=np.int64)})
    with pq.ParquetWriter(data / FIT / "scores.parquet", piece.schema, compression="zstd") as writer:
        for _ in range(60):
            writer.write_table(piece)


def long_text(data):
    unit = pa.DictionaryArray.from_arrays(np.zeros(10**5, dtype=np.int32), ["f" * 10**6])
    pq.write_table(
        pa.table({"unit": unit, "item": np.arange(10**5)}),
        data / FIT / "scores.parquet",
        store_schema=False,
        write_statistics=False,
        dictionary_pagesize_limit=1 << 24,
    )


def deep_study(data):
    text = (data / "study.json").read_text()
    (data / "study.json").write_text(
        text.replace('"model_options": {}', '"model_options": ' + '{"a":' * 900 + "1" + "}" * 900)
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (many_rows, "expands to 60,000,000 rows"),
        (long_text, "expands to 100,000,000,000 bytes"),
        (deep_study, "nested more than 64 deep"),
    ],
)
def test_a_small_bundle_that_would_expand(published, tmp_path, spoil, message):
    bundle = writable_copy(published.bundle, tmp_path / "moved")
    spoil(bundle / "data")
    status, said = capped("verify", bundle, "--sha256", rebind_all(bundle))
    assert (status, message in said) == (1, True)


def test_an_honest_table_is_never_written_too_densely_to_be_read(tmp_path, monkeypatch):
    monkeypatch.setitem(expansion._LIMITS, "rows", (1000, 10))
    write_table(tmp_path / "t.parquet", {"item": np.zeros(10**5, dtype=np.int64)})
    assert len(read_table(tmp_path / "t.parquet")["item"]) == 10**5


def test_a_read_only_working_folder(fresh):
    def obey_permissions():
        if os.geteuid() == 0:
            ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)  # drop CAP_DAC_OVERRIDE from what a program may have

    fresh.folder.chmod(0o555)
    status, said = capped("run", "study.yaml", cwd=fresh.folder, before=obey_permissions)
    fresh.folder.chmod(0o755)
    assert (status, said.count("\n")) == (2, 1)
    assert "Name another folder for its results with --workdir" in said


def test_another_file_with_the_same_name_replaces_nothing_unasked(project, finished):
    first, project.study_file = project.study_file, project.folder / "second.yaml"
    project.study_file.write_text(first.read_text())
    project.change(compare={"level": 0.8})
    assert (
        'has the results of study.yaml, which is named "tiny" too'
        in project.foldseal("run", "second.yaml", expect=2).output
    )
    assert project.digest == finished.digest
    assert project.foldseal("run", "second.yaml", "--replace").computed == {"summarize", "report", "seal"}

    second, project.study_file = project.study_file, first
    with pytest.raises(InputError, match=r"has the results of second\.yaml"):
        project.quickly()
    second.unlink()
    assert project.quickly().digest == finished.digest


@pytest.mark.parametrize("pattern", ["**/*.*", "data/summary.json"])
def test_converted_line_ends_are_named(finished, tmp_path, pattern):
    bundle = writable_copy(finished.bundle, tmp_path / "moved")
    for path in bundle.glob(pattern):
        if path.suffix in (".txt", ".json", ".html", ".py"):
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    refused(bundle, finished.digest, "", "Only its line ends differ")


def test_an_operating_systems_litter_is_named_and_hides_no_other_file(finished, tmp_path):
    bundle = writable_copy(finished.bundle, tmp_path / "moved")
    for name in (".DS_Store", "data/fits/.DS_Store", "data/._study.json"):
        (bundle / name).touch()
    refused(
        bundle, sha256(bundle / "tagmanifest-sha256.txt"), ".DS_Store", "An operating system adds .* has 3"
    )
    (bundle / "data/notes.txt").touch()
    refused(bundle, finished.digest, "notes.txt", r"does not list\.$")
