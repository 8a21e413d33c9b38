"""`foldseal export`, read back by other people's tools."""

import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import foldseal
from foldseal.errors import InputError
from tests.bundle.test_released import unpacked
from tests.project import Project

NAMES = ["R&D_50%", r"$\input{x}#~^", "=1+1", "[a](b) <i>|*β*"]
COLUMN = "cost_%&"


@pytest.fixture
def awkward(once):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=400), COLUMN: rng.choice(NAMES, 400)})
    table["y"] = np.where(table.x + rng.normal(size=400) > 0, NAMES[0], NAMES[1])
    sections = {
        "source": {"categorical": [COLUMN]},
        "options": {"problem": "classification", "features": ["x"]},
        "arms": {"my_model": {}},
        "compare": {"subgroups": [COLUMN], "contrasts": [{"arm": "my_model", "against": "constant"}]},
        "publish": {"descriptions": {"my_model": "50% of R&D"}},
    }

    def run(folder):
        Project.of_table(folder, table, **sections).quickly()
        foldseal.open(folder / "results/tiny").export(folder / "paper")

    return once("awkward", run)


def test_each_file_names_the_digest(awkward):
    files = [path for path in (awkward.folder / "paper").iterdir() if not path.name.startswith(".")]
    assert {path.stem for path in files} >= {
        "results",
        "contrasts",
        "by-cost",
        "roc",
        "calibration",
        "methods",
    }
    assert {path.suffix for path in files} == {".csv", ".md", ".tex", ".pdf", ".svg"}
    assert all(awkward.digest.encode() in path.read_bytes() for path in files)
    for path in files:
        if path.suffix == ".svg":
            ElementTree.parse(path)


def test_the_csv_has_every_digit_and_no_formula(awkward):
    results = pd.read_csv(awkward.folder / "paper/results.csv", float_precision="round_trip")
    figure = results.query("arm == 'my_model' and metric == 'auc'").iloc[0]
    assert figure.low == awkward.summary["arms"]["my_model"]["auc"]["low"]
    subgroups = set(pd.read_csv(awkward.folder / "paper/by-cost.csv").subgroup)
    assert subgroups == {*NAMES, "'=1+1"} - {"=1+1"}


def test_markdown_shows_names_as_they_are(awkward):
    html = MarkdownIt().enable("table").render((awkward.folder / "paper/by-cost.md").read_text())
    rows = ElementTree.fromstring(f"<div>{html}</div>").iter("tr")
    assert [row[0].text for row in rows] == [COLUMN, *sorted(NAMES)]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_and_shows_names_as_they_are(awkward, tmp_path):
    paper = shutil.copytree(awkward.folder / "paper", tmp_path / "paper")
    inputs = "".join(f"\\input{{{path.stem}}}\n" for path in sorted(paper.glob("*.tex")))
    (paper / "main.tex").write_text(
        "\\documentclass{article}\\usepackage{booktabs,graphicx}\\begin{document}\n"
        f"{inputs}\\includegraphics{{roc}}\\end{{document}}\n"
    )
    ran = subprocess.run(["pdflatex", "-halt-on-error", "main"], cwd=paper, capture_output=True, check=False)
    assert ran.returncode == 0, ran.stdout
    text = subprocess.check_output(["pdftotext", "-layout", "main.pdf", "-"], cwd=paper, text=True)
    for shown in ("50% of R&D", "=1+1", r"$\input{x}#", "[a](b) <i>|*β*", awkward.digest[:16]):
        assert shown in text


def test_it_is_reproducible_and_replaces_only_its_own_files(awkward, finished, tmp_path):
    paper = tmp_path / "paper"
    awkward.foldseal("export", awkward.bundle, paper)
    assert all(
        path.read_bytes() == (paper / path.name).read_bytes() for path in awkward.folder.glob("paper/*")
    )
    (paper / "main.tex").write_text("mine")
    (paper / ".foldseal-study").write_text("another")
    with pytest.raises(InputError, match='holds the export of the study "another"'):
        foldseal.open(finished.results).export(paper)
    (paper / ".foldseal-study").write_text("tiny")
    other = foldseal.open(finished.results)
    other.export(paper)
    assert not (paper / "roc.pdf").exists()
    assert (paper / "main.tex").exists()
    (paper / "results.tex").write_text("edited")
    with pytest.raises(InputError, match=r"results\.tex.*your own work"):
        other.export(paper)
    assert (paper / "results.tex").read_text() == "edited"
    with pytest.raises(InputError, match="within the bundle"):
        other.export(finished.bundle / "paper")


@pytest.mark.parametrize("name", ["1-horizon", "2-table", "3-causal"])
def test_a_released_bundle_is_opened_and_exported(name, tmp_path):
    bundle = unpacked(f"format-{name}", tmp_path / "old")
    result = foldseal.open(bundle, bundle.name)
    result.export(tmp_path / "paper")
    assert pd.read_csv(tmp_path / "paper/results.csv").value.tolist() == pytest.approx(
        result.summary.value.tolist()
    )
    assert "hold for the fitted models" in result.methods
    assert bundle.name in result._repr_html_()
