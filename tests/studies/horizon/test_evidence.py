"""Whole studies on a store of two roots: the screen, the certificate, the bundle and its use."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import foldseal
from foldseal.errors import InputError
from foldseal.study.file import load_study
from foldseal.verify.verifier import verify
from tests.bundle.forgery import edit_json, rebind_all
from tests.bundle.test_tampering import refused, writable_copy
from tests.project import Project, edit_in_disguise, unwrapped
from tests.studies.horizon.stores import of_scenes, write

ROOTS = ["may/logs", "june/logs"]

STUDY = {
    "name": "tiny",
    "kind": "horizon",
    "source": {"path": ROOTS},
    "split": {"validation": ["c"], "test": [*"defgh", "lost", "lost too"]},
    "options": {"horizon": 2, "hidden": [], "context": False, "epochs": 150, "learning_rate": 0.05},
    "compare": {"draws": 200, "checks": {"certificate": {"atol": 0.5, "rtol": 0.1, "rows": 12}}},
    "publish": {"data": True},
}


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("store"), STUDY)
    write(project.folder / ROOTS[0], *of_scenes(*"abc", chains=20))
    states, candidates = of_scenes(*"defgh")
    states += [{"scene": name, "state": "none", "steps_left": 1} for name in ("lost", "lost too")]
    (write(project.folder / ROOTS[1], states, candidates) / "notes.txt").write_text("private")
    project.output = project.foldseal("run", "study.yaml").output
    return project


def test_the_screen_weighs_scenes_equally_and_lists_the_unavailable(sealed):
    regrets = []
    for scene in "defgh":
        states, candidates = of_scenes(scene)
        rewards = [
            [row["reward"] for row in candidates if row["state"] == state["state"] and row["legal"]]
            for state in states
        ]
        regrets.append(np.mean([max(offered) - offered[0] for offered in rewards]))
    summary, screen = sealed.summary, sealed.summary["checks"][0]
    assert summary["baselines"]["constant"]["regret"]["value"] == pytest.approx(np.mean(regrets))
    assert screen["observed"]["gain"] == pytest.approx(
        np.mean(regrets) - summary["arms"]["main"]["regret"]["value"]
    )
    assert (screen["passed"], screen["left_out"]) == (True, ["lost", "lost too"])
    assert 'unavailable: "lost", "lost too"' in unwrapped(sealed.output)


def test_the_certificates_exact_values_are_those_of_the_log(sealed):
    states, candidates = of_scenes(*"defgh")

    def rewards(scene, state):
        return [row["reward"] for row in candidates if (row["scene"], row["state"]) == (scene, state)]

    exact = [
        rewards(state["scene"], state["state"])[state["chosen"]]
        + max(filter(None, rewards(state["scene"], state["successor"])))
        for state in states
        if state["successor"]
    ]
    found = pq.read_table(sealed.results / "q2.parquet")["exact"].drop_null().to_pylist()
    assert found == pytest.approx(exact)
    certificate = sealed.summary["checks"][1]
    assert (certificate["passed"], certificate["observed"]["rows"]) == (True, 60)


def test_a_failed_certificate_is_sealed_as_failed_and_cannot_be_forged(sealed, tmp_path):
    project = sealed.copy(tmp_path / "work")
    project.change(compare={"checks": {"certificate": {"atol": 1e-6, "rtol": 0, "rows": 12}}})
    assert project.rerun().computed == {"summarize", "report", "seal"}
    assert not verify(project.bundle, project.digest).summary.checks[1].passed

    forged = writable_copy(project.bundle, tmp_path / "forged")
    edit_json(forged / "data/summary.json", lambda summary: summary["checks"][1].update(passed=True))
    refused(forged, rebind_all(forged), "summary.json", "checks.1.passed")
    edit_json(
        forged / "data/summarize.receipt.json",
        lambda receipt: receipt["predicate"]["settings"]["checks"].pop(),
    )
    refused(forged, rebind_all(forged), "summarize.receipt.json", 'disagree about "checks"')


def test_a_contrast_with_a_baseline_that_lacks_the_metric_names_those_it_has(sealed, tmp_path):
    project = sealed.copy(tmp_path / "work")
    project.change(compare={"contrasts": [{"arm": "main", "against": "logged"}]})
    with pytest.raises(InputError, match=r'"logged" has no regret.*"value"'):
        load_study(project.study_file)


def test_the_screens_margins_are_frozen(sealed, tmp_path):
    project = sealed.copy(tmp_path / "work")
    project.change(compare={"checks": {"screen": {"at_most": 0.1}}})
    with pytest.raises(InputError, match=r"compare\.checks\.screen\.at_most"):
        load_study(project.study_file)


def test_each_file_of_each_root_counts_by_content_and_no_other_does(sealed, tmp_path):
    published = sealed.bundle / "data/source"
    assert json.loads((sealed.bundle / "data/study.json").read_text())["source"]["path"] == ["logs", "logs-2"]
    assert len(list(published.glob("*/*"))) == 6
    project = sealed.copy(tmp_path / "work")
    shutil.move(project.folder / ROOTS[0], project.folder / "renamed")
    project.change(source={"path": ["renamed", ROOTS[1]]})
    assert project.rerun().computed == {"seal"}
    edit_in_disguise(project.folder / ROOTS[1] / "features.h5", b"v1", b"v2")
    with pytest.raises(RuntimeError, match="one feature contract"):
        project.quickly()


def test_a_stranger_scores_it_again_from_the_roots(sealed):
    arguments = ["replay", sealed.bundle, "--sha256", sealed.digest, "--score-only", "--source", ROOTS[0]]
    assert "once for each" in sealed.foldseal(*arguments, expect=2).output
    assert "Data: the same" in sealed.foldseal(*arguments, "--source", ROOTS[1]).output


def test_a_diagnostic_study_has_the_same_fit_and_cannot_be_deployed(sealed, tmp_path):
    scorer = foldseal.load(sealed.bundle, sha256=sealed.digest, fold=0)
    assert scorer.choose({"gain": [0.1, 0.4], "cost": [0.1, 0.1]}, [True, True], 1, version="v1").best == 1

    project = sealed.copy(tmp_path / "work")
    project.change(diagnostic=True)
    assert project.rerun().computed == {"dataset/admit", "summarize", "report", "seal"}
    assert project.summary["checks"] == sealed.summary["checks"]
    with pytest.raises(InputError, match="not for deployment"):
        foldseal.load(project.bundle, sha256=project.digest, fold=0)

    forged = writable_copy(project.bundle, tmp_path / "forged")
    edit_json(forged / "data/study.json", lambda study: study.update(diagnostic=False))
    refused(forged, rebind_all(forged), "summarize.receipt.json", 'disagree about "diagnostic"')
    project.change(diagnostic=False, options={"warm_start": {"bundle": str(project.bundle)}})
    with pytest.raises(InputError, match="from a diagnostic study"):
        load_study(project.study_file)


def test_a_log_with_only_the_chosen_rewards_has_no_regret_to_report(tmp_path):
    states, candidates = of_scenes(*"abcd", chains=3)
    for state in states:
        offered = [
            row for row in candidates if (row["scene"], row["state"]) == (state["scene"], state["state"])
        ]
        for row in offered[: state["chosen"]] + offered[state["chosen"] + 1 :]:
            row["reward"] = None
    study = STUDY | {"source": {"path": "logs"}, "split": {"folds": 2}, "compare": {"draws": 200}}
    project = Project.create(tmp_path, study | {"options": STUDY["options"] | {"epochs": 2}})
    write(tmp_path / "logs", states, candidates)
    summary = project.quickly().summary
    figures = summary["arms"]["main"]
    assert (figures["regret"]["value"], figures["regret"]["unscored"]) == (None, len(states))
    assert figures["reward_error"]["n"] == len(states)
    assert not summary["checks"][0]["passed"]
