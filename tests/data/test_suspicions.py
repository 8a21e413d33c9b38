"""Admission's warnings, from the source to the terminal and the report."""

import html
import json
import re

import numpy as np
import pytest

from foldseal.cli.printing import print_conclusion
from foldseal.data.admission import admit
from foldseal.data.dataset import Block, Dataset, Source
from foldseal.errors import InputError
from foldseal.format.splits import parse_split
from foldseal.provenance.layout import Results
from foldseal.stages.admit import _joined
from foldseal.studies.causal import source as causal
from tests.project import TABLE, Project, unwrapped

SPLIT = {"folds": 2, "duplicates": "refuse"}


def leaky_columns():
    """The last row nearly repeats the first, and `Y Cents` is the target."""
    table = np.random.default_rng(0).normal(size=(61, 6))
    table[60] = table[0] + 1e-4
    return dict(zip("abcdey", table.T, strict=True)) | {"Y Cents": 100 * table[:, 5]}


def leaky(**declared):
    units = tuple(f"firm-{index}" for index in range(7))
    return Dataset(units, {"rows": Block(np.arange(61) % 7, leaky_columns())}, "rows", **declared)


def test_a_kind_that_declares_nothing_gets_no_warning():
    assert admit(leaky(), parse_split(SPLIT))[1].warnings == []


def test_only_the_notes_say_which_items():
    description = admit(leaky(distinct_items=True), parse_split(SPLIT))[1]
    (warning,) = description.warnings
    assert re.findall(r"\d+|firm", warning) == ["1"]
    assert description.notes == ['Nearly identical items: item 0 of "firm-0" and item 60 of "firm-4".']


@pytest.mark.parametrize(("jitter", "warnings"), [(0, 0), (1e-6, 1)])
def test_copies_of_every_row_put_no_blame_on_a_feature(jitter, warnings):
    rng = np.random.default_rng(0)
    table = np.repeat(rng.normal(size=(150, 6)), 6, axis=0) + jitter * rng.normal(size=(900, 6))
    rows = Block(np.arange(900), dict(zip("abcdey", table.T, strict=True)))
    declared = {"distinct_items": True, "target": "y", "features": tuple("abcde")}
    dataset = Dataset(tuple(map(str, range(900))), {"rows": rows}, "rows", **declared)
    found = admit(dataset, parse_split(SPLIT | {"duplicates": "allow"}))[1].warnings
    assert len(found) == sum("nearly identical" in warning for warning in found) == warnings


def test_a_feature_that_is_no_array_of_the_items_is_refused():
    with pytest.raises(InputError, match='Leave out "z"'):
        admit(leaky(target="y", features=("a", "z")), parse_split(SPLIT))


def test_the_rows_of_a_causal_study_are_searched_too(tmp_path):
    path, nodes = tmp_path / "rows.csv", "abcdey"
    table = np.column_stack([leaky_columns()[node] for node in nodes])
    np.savetxt(path, table, "%.6f", ",", header=",".join(nodes), comments="")
    settings = {"encoding": "utf-8", "missing": [], "decimal": None}
    continuous = {"levels": None, "ordered": None, "bounds": None, "masses": []}
    uses = ({"variables": dict.fromkeys(nodes, continuous), "outcomes": []},)
    dataset = causal.read(Source(path, settings, "row", uses))
    assert admit(dataset, parse_split(SPLIT))[1].notes[-1] == "Nearly identical items: row 2 and row 62."


def test_the_warnings_of_parts_are_joined():
    clean, flagged = (
        admit(leaky(target="y", features=(name,)), parse_split(SPLIT))[1] for name in ("a", "Y Cents")
    )
    (warning,) = _joined({"north": clean, "south": flagged}, {}).warnings
    assert warning.startswith('In the part "south": The target "y" follows')


def test_a_run_warns_in_the_terminal_and_in_the_claim(tmp_path, capfd):
    study = TABLE | {
        "split": {"folds": 2, "by": "row"},
        "arms": {"copy": {"features": [*"abcde", "Y Cents"]}},
    }
    project = Project.create(tmp_path, study)
    columns = leaky_columns() | {"unused": -leaky_columns()["y"]}
    table = np.column_stack(list(columns.values()))
    np.savetxt(tmp_path / "firms.csv", table, "%.6f", ",", header=",".join(columns), comments="")
    project.quickly()

    feature, rows = json.loads((project.results / "dataset/admission.json").read_text())["warnings"]
    assert feature.startswith('The target "y" follows almost exactly from the feature "Y Cents" alone.')
    assert rows.startswith("1 item is nearly identical")
    print_conclusion(Results(project.results))
    assert f"Warning: {feature}\nWarning: {rows}\n" in unwrapped(capfd.readouterr().out)
    claim = (project.results / "report.html").read_text().split('<section class="threats">')[1]
    assert f"<li>{feature}</li>\n    <li>{rows}</li>" in html.unescape(claim.split("</section>")[0])
