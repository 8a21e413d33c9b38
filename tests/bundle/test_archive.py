"""A bundle as one zip file."""

import shutil
import stat
import subprocess
import sys
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile, ZipInfo

import pytest

import foldseal
from foldseal.errors import InputError, IntegrityError
from foldseal.format import archive
from foldseal.verify.verifier import verify
from tests.bundle.test_tampering import writable_copy
from tests.project import flip_byte


@pytest.fixture
def packed(finished, tmp_path):
    return foldseal.open(finished.results).pack(tmp_path)


def test_a_copy_packs_to_the_same_bytes_and_unpacks_to_the_bundle(finished, packed, tmp_path):
    copy = writable_copy(finished.bundle, tmp_path / "copy")
    finished.foldseal("pack", copy, "-o", tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == packed.read_bytes()
    subprocess.run([sys.executable, "-m", "zipfile", "-e", packed, tmp_path / "out"], check=True)
    verify(tmp_path / "out" / finished.digest, finished.digest)


def test_pack_overwrites_nothing(finished, tmp_path):
    (tmp_path / "paper.zip").write_text("mine")
    assert (
        "overwrites nothing"
        in finished.foldseal("pack", finished.bundle, "-o", tmp_path / "paper.zip", expect=2).output
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_each_command_reads_it_and_leaves_nothing_behind(project, packed, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    project.environment["TMPDIR"] = str(scratch)
    given = (packed, "--sha256", project.digest)
    assert "Verified" in project.foldseal("verify", *given).output
    assert "Estimates: the same" in project.foldseal("diff", packed, project.bundle).output
    assert "folder data/code/," in project.foldseal("replay", *given, expect=2).output
    assert (
        "byte for byte" in project.foldseal("replay", *given, "--source", "firms.csv", "--trust-code").output
    )
    assert not list(scratch.iterdir())
    rows = {"a": [1.5], "b": [1.2]}
    models = [foldseal.load(bundle, sha256=project.digest, fold=0) for bundle in (packed, project.bundle)]
    assert models[0].predict(rows) == models[1].predict(rows)


def test_an_archive_that_another_tool_made(finished, tmp_path):
    made = shutil.make_archive(tmp_path / "flat", "zip", finished.bundle)
    with ZipFile(made, "a") as file:
        file.writestr("__MACOSX/._data", "litter")
    verify(tmp_path / "flat.zip", finished.digest)


def link():
    member = ZipInfo("TOP/data/link")
    member.external_attr = stat.S_IFLNK << 16
    return member


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("member", "method", "problem"),
    [
        ("TOP/../escape", 0, "lies outside its bundle"),
        ("/absolute", 0, "lies outside its bundle"),
        ("TOP/bagit.txt", 0, "in the archive twice"),
        ("TOP/bagit.txt/under-a-file", 0, "cannot be unpacked"),
        ("TOP/data/more", ZIP_BZIP2, "another method"),
        ("TOP/data/more", 0, r"\.zip/data/more: is an extra file"),
        ("TOP/data/zeros", ZIP_DEFLATED, "expands to"),
        (link(), 0, "symbolic link"),
    ],
)
def test_an_unsound_member_is_refused(finished, packed, monkeypatch, member, method, problem):
    monkeypatch.setattr(archive, "FREE_BYTES", 0)
    member = member if isinstance(member, ZipInfo) else ZipInfo(member)
    member.filename = member.filename.replace("TOP", finished.digest)
    with ZipFile(packed, "a") as file:
        file.writestr(member, bytes(10**8 if method == ZIP_DEFLATED else 1), method)
    with pytest.raises(IntegrityError, match=problem):
        verify(packed, finished.digest)


def test_a_damaged_download(finished, packed):
    flip_byte(packed)
    with pytest.raises(IntegrityError, match="cannot be unpacked"):
        verify(packed, finished.digest)
    packed.write_bytes(packed.read_bytes()[:5000])
    with pytest.raises(InputError, match="cut short"):
        verify(packed, finished.digest)
