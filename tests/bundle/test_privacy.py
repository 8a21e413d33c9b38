"""A private bundle gives no item away, and is still checked."""

import base64
import json
import re
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file

import foldseal
from foldseal.errors import InputError, IntegrityError
from foldseal.format.dealing import shuffled
from foldseal.format.documents import as_json
from foldseal.format.totals import Unchecked
from foldseal.statistics.private_summary import TOO_FEW
from foldseal.studies.causal.source import draw
from foldseal.verify.verifier import verify
from tests.bundle.forgery import edit_json, edit_table, rebind_all
from tests.bundle.test_tampering import refused, writable_copy
from tests.project import CAUSAL, Project
from tests.studies.horizon import stores
from tests.studies.psf import fields
from tests.studies.scene import test_readers as scenes
from tests.studies.scene.small import SCENES

MARK = "zq7"
"""In every id."""

CLINIC = {
    "name": "tiny",
    "kind": "table",
    "source": {"path": "clinic.csv"},
    "split": {"folds": 3, "by": "patient", "duplicates": "allow"},
    "options": {"target": "y", "features": ["a", "b"], "hidden": []},
    "compare": {"draws": 200, "contrasts": [{"arm": "main", "against": "constant"}]},
}


def clinic(folder, rows=400, visits=1, **sections):
    """Returns the project, and the values that its bundle must not hold."""
    rng = np.random.default_rng(rows)
    table = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    table["y"] = 1000 + 10 * table.a + rng.normal(0, 5, rows)
    table["ill"] = np.where(table.y > 1000, "yes", "no")
    table.iloc[-1] = table.iloc[0]  # a copy, which admission names by its ids
    table["patient"] = [f"{MARK}-{row // visits:03}" for row in range(rows)]
    project = Project.create(folder, CLINIC)
    table.to_csv(folder / "clinic.csv", index=False)
    project.change(**sections)
    return project, table.y.to_numpy()


def declared_and_locked(folder):
    ids = [f"{MARK}-{number:03}" for number in range(100)]
    project, targets = clinic(
        folder, visits=4, options={"hidden": [4], "epochs": 2}, gates=[{"name": "try", "epochs": 1}]
    )
    split = {
        "by": "patient",
        "duplicates": "allow",
        "test": ids[:20],
        "validation": ids[20:30],
        "reserve": ids[30:50],
    }
    project.study_file.write_text(json.dumps(json.loads(project.study_file.read_text()) | {"split": split}))
    project.change(compare={"on_validation": True})
    project.foldseal("lock", "study.yaml")
    assert MARK not in (folder / "study.lock.json").read_text()
    return project, targets


def causal(folder):
    project, table = Project.create(folder, CAUSAL), pd.DataFrame(draw("centring", 121, 0))
    table.assign(id=[f"{MARK}-{row}" for row in table.index]).to_csv(folder / "rows.csv", index=False)
    pd.DataFrame({"X": [-1, 0, 0.5]}).to_csv(folder / "trial.csv", index=False)
    project.change(arms={"main": {}, "ranges": {"domain": "range", "inputs": "minmax"}})
    return project, np.concatenate([table.x, table.y])


def rollouts(folder):
    states, candidates = stores.of_scenes(*(f"{MARK}-{scene}" for scene in "abcd"))
    checks = {"certificate": {"atol": 1, "rtol": 1, "rows": 1000}}
    study = {"name": "tiny", "kind": "horizon", "source": {"path": "store"}, "split": {"folds": 2}}
    study |= {"options": {"horizon": 1, "hidden": [4], "epochs": 2, "decoder": "coral"}}
    project = Project.create(folder, study | {"compare": {"draws": 200, "checks": checks}})
    stores.write(folder / "store", states, candidates)
    return project, np.array([each["reward"] for each in candidates if each["legal"]])


def stars(folder):
    project = Project.create(folder, fields.study_of() | {"split": {"folds": 2}, "compare": {"draws": 200}})
    return project, fields.write_field(folder).magnitude


def rooms(folder):
    source = scenes.write_rgbd(folder)
    study = scenes.study_of(**source, exclude=[f"{MARK}-2"]) | {"options": SCENES["options"], "gates": []}
    project = Project.create(folder, study | {"split": {"test": [f"{MARK}-1"]}, "compare": {"draws": 200}})
    for number, scene in enumerate(sorted((folder / "scenes").iterdir())):
        scene.rename(scene.with_name(f"{MARK}-{number}"))
    shutil.copytree(folder / f"scenes/{MARK}-0", folder / f"scenes/{MARK}-2")
    return project, np.zeros(0)


def contents(bundle):
    """All the text and all the numbers in it, with tables, tensors and pictures decoded."""
    texts, numbers = [], [np.zeros(0)]
    for path in filter(lambda path: path.is_file(), bundle.rglob("*")):
        text = path.read_bytes().decode("latin-1")
        if path.suffix == ".parquet":
            text += json.dumps(pq.read_table(path).to_pylist())
        elif path.suffix == ".safetensors":
            numbers += [tensor.ravel().astype(float) for tensor in load_file(path).values()]
        pictures = re.findall(r"base64,([A-Za-z0-9+/=]+)", text)
        texts += [str(path), text, *(base64.b64decode(each).decode("latin-1") for each in pictures)]
        numbers.append(np.array(re.findall(r"-?\d+\.\d{6,}(?:e-?\d+)?", text), dtype=float))
    return "\n".join(texts), np.concatenate(numbers)


def found_among(values, numbers):
    return values[np.isclose(values[:, None], np.unique(numbers), rtol=1e-12, atol=0).any(axis=1)]


@pytest.mark.parametrize("make", [clinic, declared_and_locked, causal, rollouts, stars, rooms])
def test_no_id_value_or_picture_of_the_data_is_in_any_byte(tmp_path, make):
    project, values = make(tmp_path)
    mark = min(project.quickly().units_of(0)) if make is stars else MARK
    text, numbers = contents(project.quickly().bundle)
    assert mark not in text
    assert not len(found_among(values, numbers))
    assert {path.name for path in project.bundle.rglob("*.parquet")} <= {
        "totals.parquet",
        "fit.answers.parquet",
    }
    page, private = (
        (folder / "report.html").read_text() for folder in (project.results, project.bundle / "data")
    )
    for title in ("Masks and cohorts", "Stacked residuals", "Held-out views"):
        assert title not in private
    assert ("Masks and cohorts" in page, "Held-out views" in page) == (make is stars, make is rooms)
    whole = project.summary
    assert as_json(verify(project.bundle, project.digest, project.results).summary) == whole

    project.change(publish={"items": True})
    assert project.rerun().computed == {"summarize", "report", "seal"}
    assert project.summary == whole
    text, numbers = contents(project.bundle)
    assert mark in text
    assert make is not clinic or len(found_among(values, numbers)) == len(values)


@pytest.fixture(scope="module")
def repeated(once):
    sections = {"split": {"repeats": 2}, "compare": {"in_training": False}}
    return once("private-repeats", lambda folder: clinic(folder, 600, **sections)[0].quickly())


def test_every_headline_and_verdict_is_recomputed_from_the_totals(repeated):
    verified = verify(repeated.bundle, repeated.digest)
    assert verified.unchecked == Unchecked(intervals=["rmse_by_fold"])
    for part in ("arms", "baselines", "contrasts"):
        ours, theirs = (
            pd.json_normalize(each[part]) for each in (as_json(verified.summary), repeated.summary)
        )
        pd.testing.assert_frame_equal(ours, theirs, check_like=True, rtol=1e-9)


def test_no_target_can_be_solved_for_from_the_totals(repeated):
    """Even by someone who knows who is in each fold and cell, and which total is whose."""
    from foldseal.statistics.cells import Pooling, cells_of

    folds = pq.read_table(repeated.results / "dataset/folds.parquet").sort_by("unit")
    first, second = (folds[name].to_numpy() for name in ("fold", "fold_in_repeat_1"))
    cell = cells_of(np.ones(600, dtype=np.int64), first, Pooling.of(600, 3, 2), 0)
    rows = np.vstack([np.equal.outer(np.unique(group), group) for group in (cell, first, second)]).astype(
        float
    )
    target = pd.read_csv(repeated.folder / "clinic.csv").y.to_numpy()
    totals = rows @ (target - target.mean())

    tallies = json.loads((repeated.bundle / "data/totals.json").read_text())["tallies"]
    number = next(number for number, each in enumerate(tallies) if each["estimate"] == "r2")
    margins = {
        each["margin"]: each["sums"]
        for each in pq.read_table(repeated.bundle / "data/totals.parquet").to_pylist()
        if each["tally"] == number
    }
    by_cell, by_fit = (np.reshape(margins[name], (-1, 4))[:, 2] for name in ("cell", "fit"))
    assert np.sort(by_cell) == pytest.approx(np.sort(totals[:-6]))
    assert by_fit * 2 == pytest.approx(totals[-6:])
    assert abs(np.corrcoef(by_cell, totals[:-6])[0, 1]) < 0.5

    best = np.linalg.lstsq(rows, totals, rcond=None)[0] + target.mean()
    assert np.std(best - target) > 0.9 * np.std(target)
    assert np.diag(np.linalg.pinv(rows) @ rows).max() < 1 / 9


def test_leaving_one_out_withholds_what_would_give_each_target_away(tmp_path):
    project, target = clinic(tmp_path / "study", 12, split={"folds": 12})
    verified = verify(project.quickly().bundle, project.digest)
    assert verified.summary.groups.arms["main"] == {"rmse_by_fold": []}
    assert "rmse" in verified.unchecked.intervals
    assert not pq.read_table(project.bundle / "data/totals.parquet").num_rows
    assert not [*project.bundle.rglob("*.safetensors"), *project.bundle.rglob("history.json")]
    # The attack that the models allow: each one's mean of the target lacks one row.
    means = np.array([load_file(path)["target.mean"][0] for path in project.items.rglob("*.safetensors")])
    assert np.sort(means.sum() - 11 * means) == pytest.approx(np.sort(target))

    where = {"sha256": project.digest, "fold": 3}
    moved = shutil.copytree(project.bundle, tmp_path / "moved")
    with pytest.raises(InputError, match="withholds this model, since the folds are so small"):
        foldseal.load(moved, **where)
    for model in (foldseal.load(project.bundle, **where), foldseal.load(moved, items=project.items, **where)):
        assert model.predict({"a": [0.0], "b": [0.0]}) == pytest.approx(1000, abs=10)
    project.change(publish={"models": True})
    assert len(list(project.quickly().bundle.rglob("*.safetensors"))) == 12


def test_a_category_that_names_a_unit_keeps_the_models_out(tmp_path):
    project, _ = clinic(
        tmp_path, 120, 12, options={"features": ["a", "name"]}, source={"categorical": ["name"]}
    )
    table = pd.read_csv(tmp_path / "clinic.csv")
    table.assign(name=table.patient).to_csv(tmp_path / "clinic.csv", index=False)
    assert MARK not in contents(project.quickly().bundle)[0]
    assert MARK.encode() in next(project.items.rglob("*.safetensors")).read_bytes()


@pytest.mark.parametrize(
    ("sections", "blank", "sealed"),
    [
        ({"arms": {"main": {"validation": 0.1}, "more": {"validation": 0.11}}}, lambda table, held: table, 3),
        ({"final": True}, lambda table, held: table.assign(y=table.y.mask(table.patient.isin(held[1:]))), 1),
        ({"final": True}, lambda table, held: table.assign(b=table.b.mask(table.index != 5)), 0),
    ],
    ids=["arms that differ by a row", "one target in a fold", "one value of a feature"],
)
def test_models_whose_means_would_give_a_value_away_are_withheld(tmp_path, sections, blank, sealed):
    project, _ = clinic(tmp_path, 200, **sections)
    held = sorted(shuffled(list(pd.read_csv(tmp_path / "clinic.csv").patient), "0")[::3])
    blank(pd.read_csv(tmp_path / "clinic.csv"), held).to_csv(tmp_path / "clinic.csv", index=False)
    assert len(list(project.quickly().bundle.rglob("*.safetensors"))) == sealed


def test_a_recomputed_figure_cannot_pass_a_criterion_by_claiming_to_be_withheld(tmp_path):
    project, _ = clinic(tmp_path / "study", 60, compare={"criteria": [{"metric": "rmse", "at_most": 0.1}]})
    bundle = writable_copy(project.quickly().bundle, tmp_path / "moved")

    def forge(summary):
        summary["arms"]["main"]["rmse"]["withheld"] = TOO_FEW
        summary["criteria"][0]["passed"] = True

    edit_json(bundle / "data/summary.json", forge)
    refused(bundle, rebind_all(bundle), "summary.json", "criteria.0.passed")


def test_a_few_unscored_items_leave_the_cells_whole(tmp_path):
    project, _ = clinic(tmp_path, options={"problem": "classification", "target": "ill"})
    table = pd.read_csv(tmp_path / "clinic.csv")
    table.assign(ill=table.ill.mask(table.index % 50 == 7)).to_csv(tmp_path / "clinic.csv", index=False)
    verified = verify(project.quickly().bundle, project.digest)
    assert verified.summary.arms["main"]["auc"].unscored == 8
    assert verified.unchecked == Unchecked(intervals=["log_loss_by_fold"])


def test_the_digest_of_a_table_cannot_be_matched_by_guessing_its_targets(tmp_path):
    """The constant's table follows from the ids and the targets. Its bytes follow from the features too."""
    project, _ = clinic(tmp_path, 30)
    table = project.quickly().results / "baselines/constant/fold-0/scores.parquet"
    before = pq.read_table(table), table.read_bytes()
    source = pd.read_csv(tmp_path / "clinic.csv", dtype=str)
    source.assign(b=source.b + "1").assign(a=source.a.str[:5]).to_csv(tmp_path / "clinic.csv", index=False)
    project.quickly()
    assert pq.read_table(table) == before[0]
    assert table.read_bytes() != before[1]


def scaled(table, factor, only=None):
    sums = [
        np.multiply(each["sums"], factor if only in (None, each["margin"]) else 1)
        for each in table.to_pylist()
    ]
    return table.set_column(2, "sums", pa.array(sums, table["sums"].type))


def narrowed(table):
    """The cells' totals drawn halfway to their mean, which keeps their sum."""
    rows = table.to_pylist()
    cells = np.reshape(rows[0]["sums"], (-1, 2))
    rows[0]["sums"] = ((cells + cells.mean(axis=0)) / 2).ravel()
    return pa.Table.from_pylist(rows, table.schema)


@pytest.mark.parametrize(
    ("file", "change", "named", "problem"),
    [
        ("totals.parquet", lambda table: scaled(table, 0.9, "fit"), "totals.parquet", "does not add up"),
        ("totals.parquet", lambda table: table.slice(1), "totals.parquet", "does not add up"),
        ("totals.parquet", narrowed, "summary.json", "arms.main.rmse.low"),
        (
            "totals.json",
            lambda totals: totals["tallies"][0]["counts"].update(units=6000),
            "summary.json",
            "rmse.units",
        ),
        (
            "totals.json",
            lambda totals: totals["tallies"].append(totals["tallies"][0]),
            "totals.json",
            "twice",
        ),
        (
            "summary.json",
            lambda summary: summary["groups"]["arms"]["main"]["rmse_by_fold"].pop(),
            "totals.json",
            "malformed",
        ),
        (
            "summary.json",
            lambda summary: summary["groups"]["arms"]["main"]["rmse_by_fold"][0]["at"].update(fold=1),
            "summary.json",
            "at.fold",
        ),
        ("totals.json", lambda totals: totals.pop("tallies"), "totals.json", "malformed"),
        (
            "summary.json",
            lambda summary: summary["arms"]["main"]["mae"].update(low=0.1),
            "summary.json",
            "mae.low",
        ),
        (
            "summary.json",
            lambda summary: summary["contrasts"][0].update(verdict="worse"),
            "summary.json",
            "verdict",
        ),
        (
            "summary.json",
            lambda summary: summary["groups"]["arms"]["main"]["rmse_by_fold"][0].update(value=1.0),
            "summary.json",
            "by_fold.0.value",
        ),
    ],
)
def test_a_forgery_is_refused_without_the_items(repeated, tmp_path, file, change, named, problem):
    bundle = writable_copy(repeated.bundle, tmp_path / "moved")
    (edit_table if file.endswith("parquet") else edit_json)(bundle / "data" / file, change)
    refused(bundle, rebind_all(bundle), named, problem)


def test_totals_that_agree_with_the_figures_and_not_with_the_items(repeated, tmp_path):
    """Scaled alike, the sums of a mean give the same mean. Only the items, or a replay, can tell."""
    bundle = writable_copy(repeated.bundle, tmp_path / "moved")
    edit_table(bundle / "data/totals.parquet", lambda table: scaled(table, 2))

    def double(totals):
        for each in totals["tallies"]:
            each["totals"]["whole"] = [2 * number for number in each["totals"]["whole"]]

    edit_json(bundle / "data/totals.json", double)
    verify(bundle, digest := rebind_all(bundle))
    with pytest.raises(IntegrityError, match=r"totals.json: has other totals for arms/main rmse"):
        verify(bundle, digest, repeated.results)
    replay = ["replay", bundle, "--sha256", digest, "--source", repeated.folder / "clinic.csv"]
    reviewer = Project(tmp_path)
    reviewer.environment["TMPDIR"] = str(tmp_path)
    assert "has other totals" in reviewer.foldseal(*replay, expect=1).output


def test_the_items_of_a_bundle_outlast_a_rerun(repeated, tmp_path):
    project = repeated.copy(tmp_path / "work")
    project.change(options={"features": ["a"]})
    bundle = project.quickly().results / "bundles" / repeated.digest
    with pytest.raises(IntegrityError, match=r"name this bundle's own folder in .*tiny/items"):
        verify(bundle, repeated.digest, project.results)
    assert (
        as_json(verify(bundle, repeated.digest, project.results / "items" / repeated.digest).summary)
        == repeated.summary
    )


def test_a_private_donor_must_bring_its_items(tmp_path):
    donor = clinic(tmp_path / "donor", 60)[0].quickly()
    project, _ = clinic(tmp_path / "study", 60, options={"warm_start": {"bundle": "moved"}})
    shutil.copytree(donor.bundle, project.folder / "moved")
    with pytest.raises(
        InputError, match=f"Ask its authors for their folder results/NAME/items/{donor.digest}"
    ):
        project.quickly()
    project.change(options={"warm_start": {"bundle": "moved", "items": str(donor.items)}})
    assert MARK not in contents(project.quickly().bundle)[0]

    heir, _ = clinic(
        tmp_path / "heir", 60, options={"warm_start": {"bundle": str(project.bundle), "fold": 0}}
    )
    with pytest.raises(RuntimeError, match=f'donor was trained or selected on "{MARK}'):
        heir.quickly()
