"""The Python examples in the docs run, and the links between files lead somewhere."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

import foldseal
from foldseal.planning.wiring import wire
from foldseal.studies.safety import live
from foldseal.study.file import load_study
from tests.project import BIN, GAME, REPOSITORY, Project

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CONTRIBUTING.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{index}")
    for page in PAGES
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_prints_what_its_comments_say(code, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path if re.match(r"# \w+\.py", code) else REPOSITORY)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*  # (.*)$", code, re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower().replace("-", " ")


def test_the_site_lists_every_page():
    listed = re.findall(r"- (\S+\.md)", (REPOSITORY / "mkdocs.yml").read_text())
    assert sorted(REPOSITORY / "docs" / name for name in listed) == PAGES[2:]


def write_files(page, folder):
    text = (REPOSITORY / "docs/how-to" / page).read_text()
    files = dict(re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", text, re.DOTALL))
    for name, content in files.items():
        (folder / name).write_text(content)
    return files


def as_pattern(shown):
    """A line of three dots stands for any lines, and DIGEST for any digest."""
    return re.escape(shown).replace("\\.\\.\\.\\\n", "(?:.*\n)*").replace("DIGEST", "[0-9a-f]{64}")


def test_the_readmes_first_lines_print_what_it_shows(tmp_path):
    code, shown = re.search(r"```py\n(.*?)```\n\n```text\n(.*?)```", PAGES[0].read_text(), re.DOTALL).groups()
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert re.fullmatch(as_pattern(shown), printed), printed


def test_the_tutorials_commands_print_what_it_shows(tmp_path):
    write_files("../tutorial.md", tmp_path)
    sessions = re.findall(r"```console\n(.*?)```", (REPOSITORY / "docs/tutorial.md").read_text(), re.DOTALL)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(sessions), re.MULTILINE)
    assert len(steps) == 10
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "COLUMNS": "100"}
    for command, shown in steps:
        command = command.replace("DIGEST", "$(cat results/diabetes/bundle.sha256)")
        printed = subprocess.check_output(command, shell=True, cwd=tmp_path, env=environment, text=True)
        assert re.fullmatch(as_pattern(shown), printed), printed


def test_a_store_written_as_its_page_says_trains_a_scorer(tmp_path):
    write_files("rollouts.md", tmp_path)
    subprocess.run([sys.executable, "write_logs.py"], cwd=tmp_path, check=True)
    Project(tmp_path).quickly()
    summary = json.loads((tmp_path / "results/views/summary.json").read_text())
    assert summary["contrasts"][0]["verdict"] == "better"


def test_a_scorer_written_as_its_page_says_ignores_the_order_and_learns(tmp_path):
    for page in ("rollouts.md", "own-scorer.md"):
        write_files(page, tmp_path)
    for script in ("write_logs.py", "add_arrays.py", "check.py"):
        subprocess.run([sys.executable, script], cwd=tmp_path, check=True)
    Project(tmp_path).quickly()
    summary = json.loads((tmp_path / "results/views/summary.json").read_text())
    assert summary["contrasts"][0]["verdict"] == "better"


def test_the_sepsis_example_has_the_published_return_and_values_its_policy(tmp_path):
    shutil.copytree(REPOSITORY / "resources/examples/sepsis", tmp_path, dirs_exist_ok=True)
    script = tmp_path / "prepare.py"
    script.write_text(script.read_text().replace("10_000", "1500"))
    subprocess.run([sys.executable, script], check=True)
    Project(tmp_path).quickly()
    summary = json.loads((tmp_path / "results/sepsis/summary.json").read_text())
    exact = float(subprocess.check_output([sys.executable, "truth.py"], cwd=tmp_path).split()[-1])
    logged, learned = summary["baselines"]["logged"]["value"], summary["arms"]["main"]["value"]
    assert logged["low"] < 0.78 < logged["high"]
    assert learned["low"] < exact < learned["high"] < 0.95


def test_a_game_written_as_its_page_says_has_the_risk_of_its_rules(tmp_path):
    write_files("games.md", tmp_path)
    study = GAME | {"source": {"own": "bridge:Bridge"}, "seeds": [0]}
    project = Project.create(tmp_path, study).quickly()
    risk = project.summary["baselines"]["uniform"]["exact_risk"]
    assert risk["value"] == pytest.approx(1 - (1 - 0.1 / 4) ** 10)
    team = foldseal.load(project.bundle, sha256=project.digest, arm="shielded", fold=0)
    again = live.sample(runpy.run_path(str(tmp_path / "bridge.py"))["Bridge"](), team, 300).episodes
    assert again["reward"].mean() == pytest.approx(project.summary["arms"]["shielded"]["reward"]["value"])


def test_the_sunspots_example_beats_persistence(tmp_path):
    shutil.copytree(REPOSITORY / "resources/examples/sunspots", tmp_path, dirs_exist_ok=True)
    subprocess.run([sys.executable, "prepare.py"], cwd=tmp_path, check=True)
    study = YAML(typ="safe").load(tmp_path / "study.yaml")
    study["arms"] = {arm: study["arms"][arm] for arm in ("linear", "persistence")}
    del study["compare"]["contrasts"][1:]
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    Project(tmp_path).quickly()
    summary = json.loads((tmp_path / "results/sunspots/summary.json").read_text())
    assert summary["contrasts"][0]["verdict"] == "better"


@pytest.mark.parametrize("name", ["adult", "speech"])
def test_an_example_on_published_data_is_planned(name, reference, tmp_path):
    shutil.copytree(REPOSITORY / "resources/examples" / name, tmp_path, dirs_exist_ok=True)
    for path in (reference / "speech").iterdir():
        (tmp_path / path.name).symlink_to(path)
    (tmp_path / "adult.csv").symlink_to(reference / "tables/adult-test.csv")
    assert wire(load_study(tmp_path / "study.yaml")).results.root.name == name


def test_the_kind_of_your_own_runs_as_its_page_says(tmp_path):
    files = write_files("own-kind.md", tmp_path)
    subprocess.run([sys.executable, "write_waves.py"], cwd=tmp_path, check=True)
    Project(tmp_path).quickly()
    assert (
        json.loads((tmp_path / "results/waves/summary.json").read_text())["contrasts"][0]["verdict"]
        == "better"
    )
    assert sum(len(text.splitlines()) for name, text in files.items() if name.startswith("forecast")) <= 60
