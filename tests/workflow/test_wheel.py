"""foldseal outside its checkout: installed, or as a module of another workflow."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.project import BIN, REPOSITORY, Project


def pip(*arguments):
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            *arguments,
            "--quiet",
            "--no-deps",
            "--no-index",
            "--no-build-isolation",
        ],
        check=True,
    )


def wheel(folder):
    pip("wheel", REPOSITORY, "--wheel-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the files as they now are, committed or not."""
    for name in ("src", "schemas", "workflow", "profiles", "resources", "config"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "Snakefile", ".gitignore"):
        shutil.copy(REPOSITORY / name, folder)
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm test"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_init_and_run_in_an_empty_folder(tmp_path, origin):
    site = tmp_path / "site-packages"
    pip("install", origin(tmp_path / "origin"), "--target", site)
    project = Project(tmp_path / "empty")
    project.folder.mkdir()
    project.environment["PYTHONPATH"] = str(site)
    project.foldseal("init", "my-study")
    assert "overwrites nothing" in project.foldseal("init", "my-study", expect=2).output
    listed = [line.split()[0] for line in project.foldseal("init", "--example").output.splitlines()[:-2]]
    shipped = [*REPOSITORY.glob("config/studies/*.yaml"), *REPOSITORY.glob("resources/examples/*")]
    assert listed == sorted(path.stem for path in shipped)
    project.foldseal("init", "--example", "investment")
    project.foldseal("check", "investment/study.yaml")
    # One install runs the study with two folds, and the other just one of them.
    study = project.folder / "my-study/study.yaml"
    study.write_text(re.sub(r"folds: \d+", "folds: 2", study.read_text()))
    part = ["--only", "mine/fold-0", "--seed", "7", "--workdir", "elsewhere"] if origin is git_url else []
    output = project.foldseal("run", "my-study/study.yaml", "--verbose", *part).output
    assert str(site / "foldseal/_shipped/profiles/default") in output
    if part:
        assert (project.folder / "elsewhere/results/my-study/fits/mine/fold-0/seed-7/scores.parquet").exists()
        assert not (project.folder / "results").exists()
    else:
        assert "Contrast: mine against linear, log_loss difference" in output
        summary = json.loads((project.folder / "results/my-study/summary.json").read_text())
        assert summary["contrasts"][0]["verdict"] == "better"


def test_an_installed_package_gives_the_checkouts_digest(project, finished, tmp_path):
    pip("install", REPOSITORY, "--target", tmp_path / "site-packages")
    project.environment["PYTHONPATH"] = str(tmp_path / "site-packages")
    (project.results / "report.html").unlink()
    project.forget("report")
    assert project.foldseal("run", "study.yaml").computed == {"report"}
    assert project.digest == finished.digest


SNAKEFILE = """\
import foldseal


rule paper:
    default_target: True
    input: "results/tiny/bundle.sha256"
    output: "digest.tex"
    shell: "cp {input} {output}"


module study:
    snakefile: foldseal.snakefile()
    config: {"study": "study.yaml"}


use rule * from study exclude all as study_*


onstart:
    print("the user's own handler")
"""


def test_the_workflow_is_a_module_of_the_users_own(project):
    (project.folder / "Snakefile").write_text(SNAKEFILE)
    project.change(compare={"level": 0.9})
    run = project._call([BIN / "snakemake", "--cores", "2"], 0)
    assert run.computed == {"summarize", "report", "seal"}
    assert "the user's own handler" in run.output
    assert (project.folder / "digest.tex").read_text().strip() == project.digest
    assert project.summary["intervals"]["level"] == 0.9
