"""Repeated cross-validation, and the random stream of each fit, baseline and evaluation."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file

import foldseal
from foldseal.errors import InputError
from foldseal.study.file import load_study
from tests.bundle.forgery import edit_json, edit_table, rebind_all
from tests.bundle.test_tampering import refused, writable_copy
from tests.project import TABLE, Project

REPEATED = TABLE | {
    "split": {"by": "firm", "folds": 2, "repeats": 2, "seed": 1},
    "options": {"target": "y", "features": ["a", "b"], "model": "net:Net", "epochs": 2},
    "arms": {"main": {}, "twin": {}},
    "evaluate": {"metrics": {"luck": "net:luck"}},
    "compare": {"draws": 200, "in_training": True, "contrasts": [{"arm": "main", "against": "constant"}]},
}

NET = """\
import random

import numpy as np
import torch


class Net(torch.nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        self.register_buffer("start", torch.rand(1))


def luck(prediction, target):
    return np.random.rand(len(target)) + random.random() + torch.rand(1).item()
"""


def create(folder, **sections):
    project = Project.create(folder, REPEATED | {"publish": {"items": True}})
    (folder / "net.py").write_text(NET)
    project.change(**sections)
    return project


@pytest.fixture(scope="module")
def repeated(once):
    return once("repeated", lambda folder: create(folder).quickly())


def test_each_repeat_scores_each_item_once_and_adds_no_items(repeated):
    rows = pq.read_table(repeated.results / "scores.parquet", filters=[("arm", "=", "main")]).to_pandas()
    by_item = rows.pivot(index="item", columns="repeat", values="fold")
    assert (set(by_item[0]), set(by_item[1]), len(by_item)) == ({0, 1}, {2, 3}, 48)
    assert len(by_item.drop_duplicates()) > 2, "the second repeat is another split"
    mae = repeated.summary["arms"]["main"]["mae"]
    assert (mae["value"], mae["n"], mae["fits"]) == (pytest.approx(rows["absolute_error"].mean()), 48, 4)
    assert repeated.summary["contrasts"][0]["scope"] == "methods"
    assert pq.read_metadata(repeated.results / "in_training.parquet").num_rows == 2 * 2 * 48


def test_a_fold_of_a_later_repeat_trains_on_just_the_units_that_it_does_not_score(repeated):
    scored = pq.read_table(repeated.results / "fits/main/fold-3/seed-0/scores.parquet")["unit"].to_pylist()
    assert set(repeated.view("fold-3").units) == {f"f{index}" for index in range(6)} - set(scored)
    model = foldseal.load(repeated.bundle, sha256=repeated.digest, arm="main", fold=3, trust_code=True)
    assert np.isfinite(model.predict({"a": [1.5], "b": [1.5]})).all()


def test_each_view_has_its_own_start_and_equal_arms_share_it(repeated):
    def starts(arm):
        models = sorted(repeated.results.glob(f"fits/{arm}/*/seed-0/model.safetensors"))
        return [
            float(tensor[0]) for path in models for name, tensor in load_file(path).items() if "start" in name
        ]

    assert len(set(starts("main"))) == 4
    assert starts("main") == starts("twin")


def test_a_repeat_adds_to_the_fits_there_are_and_random_evaluations_give_the_same_bytes(repeated, tmp_path):
    project = create(tmp_path, split={"repeats": 1}).quickly()
    project.change(split={"repeats": 2})
    trained = {name.split("/")[2] for name in project.rerun().computed if name.endswith("/train")}
    assert (trained, project.digest) == ({"fold-2", "fold-3"}, repeated.digest)


def test_a_forged_repeat_is_refused(repeated, tmp_path):
    bundle = writable_copy(repeated.bundle, tmp_path / "forged")

    def swap(table):
        place = table.column_names.index("fold_in_repeat_1")
        return table.set_column(place, "fold_in_repeat_1", pa.array(5 - table[place].to_numpy()))

    edit_table(bundle / "data/dataset/folds.parquet", swap)
    refused(bundle, rebind_all(bundle), "folds.parquet", "is not the split")


def test_a_fit_with_another_views_stream_is_refused(repeated, tmp_path):
    bundle = writable_copy(repeated.bundle, tmp_path / "forged")
    first, second = (bundle / f"data/fits/main/fold-{fold}/seed-0/train.receipt.json" for fold in (0, 1))
    stream = json.loads(first.read_text())["predicate"]["settings"]["stream"]
    edit_json(second, lambda receipt: receipt["predicate"]["settings"].update(stream=stream))
    refused(bundle, rebind_all(bundle), "train.receipt.json", 'disagree about "stream"')


def test_a_new_bundle_cannot_use_the_narrower_intervals_of_an_old_format(repeated, tmp_path):
    bundle = writable_copy(repeated.bundle, tmp_path / "forged")
    edit_json(
        bundle / "data/summarize.receipt.json",
        lambda receipt: receipt["predicate"]["settings"]["estimates"][1].update(reducer="mean/1"),
    )
    refused(bundle, rebind_all(bundle), "summarize.receipt.json", "of another format")


@pytest.mark.parametrize("given", [{"column": "a"}, {"test": ["f0"]}])
def test_a_given_split_cannot_be_repeated(tmp_path, given):
    project = Project.create(tmp_path, TABLE | {"split": {"by": "firm", "repeats": 2} | given})
    with pytest.raises(InputError, match="list several seeds"):
        load_study(project.study_file)
