"""Which keys a change to the study reaches, seen in the jobs themselves."""

import pytest

from foldseal.errors import InputError
from foldseal.planning.wiring import wire
from foldseal.study.file import load_study
from tests.project import LAKES, Project

CONCLUSIONS = {"summarize", "report", "seal"}


@pytest.mark.parametrize(
    ("change", "stages"),
    [
        ({"resources": {"mem_mb": 9}}, set()),
        ({"overrides": [{"fold": 1, "resources": {"mem_mb": 9, "avoid_hosts": ["a"]}}]}, set()),
        ({"overrides": [{"fold": 1, "options": {"epochs": 9}}]}, {"train", "report", "seal"}),
        ({"publish": {"data": True}}, {"seal"}),
        ({"compare": {"draws": 999}}, {"summarize", "seal"}),
        ({"evaluate": {"episodes": 7}}, {"rollout", "seal"}),
        ({"options": {"threads": 2}}, {"train", "seal"}),
        ({"options": {"horizon": 3}}, {"train", "reach", "rollout", "seal"}),
        ({"split": {"seed": 1}}, {"split", "seal"}),
        ({"source": {"seed": 1}}, {"admit", "seal"}),
        ({"arms": {"main": {}, "other": {"epochs": 9}}}, CONCLUSIONS),
    ],
)
def test_a_stage_sees_only_its_own_settings(tmp_path, change, stages):
    project = Project.create(tmp_path, LAKES)
    before = wire(load_study(project.study_file)).jobs
    project.change(**change)
    after = wire(load_study(project.study_file)).jobs
    assert {job.job_id.stage for name, job in before.items() if job != after[name]} == stages


def test_a_fit_is_given_its_view_and_no_evaluation_code(tmp_path):
    train = wire(load_study(Project.create(tmp_path, LAKES).study_file)).jobs["fits/main/fold-1/seed-0/train"]
    assert train.inputs == {"view": "views/fold-1/training.json"}
    assert train.code.libraries.keys() == {"cloudpickle", "msgspec", "numpy", "safetensors", "torch"}
    assert "foldseal/studies/horizon/objective.py" in train.code.files
    for word in (
        "reachability",
        "report",
        "bundle",
        "planning",
        "statistics",
        "kind.py",
        "exact.py",
        "source.py",
        "table/",
        "rooms/",
    ):
        assert not [name for name in train.code.files if word in name]


def test_requests_follow_the_options_and_the_later_override(tmp_path):
    project = Project.create(tmp_path, LAKES)
    overrides = [
        {"arm": "big", "resources": {"mem_mb": 2, "cores": 2}},
        {"fold": 1, "resources": {"mem_mb": 3}},
    ]
    project.change(arms={"big": {"device": "cuda", "threads": 4}, "small": {}}, overrides=overrides)
    jobs = wire(load_study(project.study_file)).jobs

    def request(fit, stage="train"):
        resources = jobs[f"fits/{fit}/seed-0/{stage}"].resources
        return [resources.cores, resources.gpus, resources.mem_mb]

    assert [request(fit) for fit in ("big/fold-0", "big/fold-1", "small/fold-0")] == [
        [4, 1, 2],
        [4, 1, 3],
        [1, 0, 1000],
    ]
    assert request("big/fold-1", "rollout") == [1, 0, 3]


def test_warm_starts_in_a_circle_are_refused(tmp_path):
    project = Project.create(tmp_path, LAKES)
    project.change(arms={"a": {"warm_start": {"arm": "b"}}, "b": {"warm_start": {"arm": "a"}}})
    with pytest.raises(InputError, match="go round in a circle"):
        wire(load_study(project.study_file))
