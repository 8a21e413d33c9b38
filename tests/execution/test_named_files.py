"""The rows of a data set name files, which count by content and which only their own views can open."""

import pytest

from foldseal.format.documents import as_json
from foldseal.verify.verifier import verify
from tests.bundle.forgery import rebind_all
from tests.bundle.test_tampering import refused, writable_copy
from tests.execution import scans
from tests.project import edit_in_disguise

SCAN = "scans/0/writer1_0.txt"


@pytest.fixture
def project(tmp_path):
    return scans.create(tmp_path / "study")


def test_an_edited_file_retrains_just_the_folds_that_trained_on_it(project):
    project.quickly()
    edit_in_disguise(project.folder / SCAN, b"0.", b"1.")
    trained = {job.split("/")[2] for job in project.rerun().computed if job.endswith("train")}
    assert trained == {f"fold-{fold}" for fold in range(3) if "writer1" not in project.units_of(fold)}
    assert len(trained) == 2
    assert not any(b"writer1" in path.read_bytes() for path in project.bundle.rglob("*.*"))
    assert "all consistent" in project.foldseal("audit", project.results).output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "def learner(training, validation, options):\n",
            f"\\0    open({SCAN!r})\n",
            "opened .*writer1_0.txt, which belongs",
        ),
        (
            "def learner(training, validation, options):\n",
            "\\0    __import__('glob').glob('scans/*/*')\n",
            "listed .*scans,",
        ),
        (
            '{}, files={"scan": files}',
            '{"scan": np.array([str(path) for path in files])}',
            r"must list them as Block\(files=",
        ),
        (
            'files={"scan": files}',
            'files={"scan": [*files[1:], __file__]}',
            "work.py, which is not among the source's files",
        ),
    ],
    ids=["a held file", "a listing", "bare paths", "a file outside the source"],
)
def test_a_fit_opens_only_the_files_of_its_view(project, old, new, message):
    work = scans.WORK.replace(old, new.replace("\\0", old))
    if "files=" not in work:
        work = work.replace('.files["scan"]', '["scan"]').replace("path.read_text()", "open(path).read()")
    (project.folder / "work.py").write_text(work)
    with pytest.raises(RuntimeError, match=message):
        project.quickly()


def test_one_file_under_two_units_is_found_at_admission(project):
    (project.folder / "scans/1/writer2_99.txt").write_bytes((project.folder / SCAN).read_bytes())
    with pytest.raises(
        RuntimeError, match=r'writer2_99.txt of "writer2", which equals .*writer1_0.txt of "writer1"'
    ):
        project.quickly()
    project.change(split={"duplicates": "together", "folds": 2})
    project.quickly()
    assert any({"writer1", "writer2"} <= project.units_of(fold) for fold in range(2))


def test_a_file_that_changes_after_admission_is_not_stored_under_the_old_key(project, monkeypatch):
    from foldseal.execution import worker

    work = worker.main

    def after_an_edit(results, name):
        if name.endswith("train"):
            (project.folder / SCAN).write_text("5")
        return work(results, name)

    monkeypatch.setattr(worker, "main", after_an_edit)
    with pytest.raises(RuntimeError, match=r"writer1_0.txt has changed since it was admitted"):
        project.quickly()


def test_a_published_folder_is_held_to_its_one_digest(project, tmp_path):
    project.change(publish={"data": True})
    bundle = writable_copy(project.quickly().bundle, tmp_path / "moved")
    assert as_json(verify(bundle, project.digest).summary) == project.summary
    (bundle / "data/source" / SCAN).write_text("5")
    refused(bundle, rebind_all(bundle), "source/", "does not hold the files that")
