"""The Python examples in the docs run, and the links between files lead somewhere."""

import json
import re

import pytest

from tests.project import REPOSITORY, Project

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{index}")
    for page in PAGES
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_prints_what_its_comments_say(code, capsys, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*  # (.*)$", code, re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower().replace("-", " ")


def test_the_kind_of_your_own_runs_as_its_page_says(tmp_path):
    page = (REPOSITORY / "docs/own-kind.md").read_text()
    files = dict(re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", page, re.DOTALL))
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    Project(tmp_path).quickly()
    assert (
        json.loads((tmp_path / "results/waves/summary.json").read_text())["contrasts"][0]["verdict"]
        == "better"
    )
    assert sum(len(text.splitlines()) for name, text in files.items() if name.endswith(".py")) <= 60
