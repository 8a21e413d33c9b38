"""`replay` and `diff`."""

import re

import pytest

from tests.project import TABLE, Project


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    project = Project.create(
        tmp_path_factory.mktemp("sealed"), TABLE | {"split": {"by": "firm", "test": ["f0", "f1"]}}
    )
    project.change(options={"hooks": []})
    return project.quickly()


def replay(project, *arguments, expect):
    return project.foldseal(
        "replay", project.bundle, "--sha256", project.digest, *arguments, expect=expect
    ).output


def altered(project, path, firm):
    """The source with one target of that firm moved by 1."""
    rows = [line.split(",") for line in (project.folder / "firms.csv").read_text().splitlines()]
    row = next(row for row in rows if row[0] == firm)
    row[3] = str(float(row[3]) + 1)
    path.write_text("\n".join(map(",".join, rows)))
    return path


def test_scoring_alone_holds_the_tables_to_the_models(sealed, tmp_path):
    assert "Give its place with --source" in replay(sealed, "--score-only", expect=2)
    output = replay(sealed, "--score-only", "--source", "firms.csv", expect=0)
    assert re.search(r"fits/main/fold-0/seed-0 +identical\n", output)
    output = replay(
        sealed, "--score-only", "--source", altered(sealed, tmp_path / "other.csv", "f0"), expect=1
    )
    assert re.search(r"fits/main/fold-0/seed-0 +up to [\d.]+ apart\n", output)
    assert "are NOT those of the sealed models" in output


def test_a_replay_on_other_data_says_how_far_apart_and_why(sealed, tmp_path):
    sealed.environment["TMPDIR"] = str(tmp_path)
    output = replay(sealed, "--source", altered(sealed, tmp_path / "other.csv", "f3"), expect=1)
    assert re.search(r"fits/main/fold-0/seed-0 +up to [\d.e-]+ apart +up to", output)
    assert (
        "Code: the same\nEnvironment: the same\nData:\n  the source changed\n  the admitted data changed\n"
        in output
    )


def test_diff_names_the_settings_code_data_and_estimates(sealed, tmp_path):
    assert sealed.foldseal("diff", sealed.bundle, sealed.bundle).output.count("the same") == 5
    project = sealed.copy(tmp_path / "work")
    project.change(options={"hooks": TABLE["options"]["hooks"], "hidden": [5]})
    altered(sealed, project.folder / "firms.csv", "f3")
    output = project.quickly().foldseal("diff", sealed.bundle, project.bundle).output
    for line in ("arms.main.hidden: [4] → [5]", "my_hooks.py was added", "the source changed"):
        assert f"\n  {line}\n" in output
    old, new = (each.summary["arms"]["main"]["mae"]["value"] for each in (sealed, project))
    assert re.search(rf"main mae: {old:.3f} .* → {new:.3f} ", output)
