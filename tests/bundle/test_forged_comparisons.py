"""A forger who has rebound every hash still cannot hide an arm, a contrast, an override or a donor."""

import json

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from foldseal.verify.verifier import verify
from tests.bundle.forgery import edit_json, rebind_all
from tests.bundle.test_released import unpacked
from tests.bundle.test_tampering import refused, writable_copy


@pytest.fixture
def bundle(tmp_path):
    copy = writable_copy(unpacked("format-2-table", tmp_path), tmp_path / "forged")
    verify(copy, rebind_all(copy))
    return copy


def edit_analysis(bundle, change):
    edit_json(bundle / "data/summarize.receipt.json", lambda each: change(each["predicate"]["settings"]))


def test_a_contrast_dropped_to_narrow_the_others(bundle):
    edit_analysis(bundle, lambda settings: settings["contrasts"].pop())
    refused(bundle, rebind_all(bundle), "summarize.receipt.json", 'disagree about "contrasts"')


def test_an_arm_left_out_of_a_table(bundle):
    edit_analysis(bundle, lambda settings: settings["tables"][0].update(arms=["main"]))
    refused(bundle, rebind_all(bundle), "summarize.receipt.json", 'who has "scores"')


def test_an_override_left_out_of_the_study(bundle):
    edit_json(bundle / "data/study.json", lambda study: study.update(overrides=[]))
    refused(bundle, rebind_all(bundle), "train.receipt.json", 'disagree about "options"')


def test_a_model_whose_donor_saw_a_held_unit(bundle):
    model = bundle / "data/fits/main/fold-0/seed-0/model.safetensors"
    with safe_open(model, "numpy") as file:
        header = json.loads(file.metadata()["foldseal"]) | {"inherited": ["F5 "]}  # f5 is reserved
    save_file(
        {name: each.copy() for name, each in load_file(model).items()},
        model,
        {"foldseal": json.dumps(header)},
    )
    refused(bundle, rebind_all(bundle), "model.safetensors", "a donor that saw a unit")
