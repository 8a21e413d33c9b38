"""Held values never reach a fit, and a study that would let them is stopped."""

import json

import pytest

from tests.project import LAKES, Project


def test_changing_one_folds_values_restores_its_model_and_retrains_the_others(project, finished):
    held, source = project.units_of(1), project.folder / "firms.csv"
    rows = [line.split(",") for line in source.read_text().splitlines()]
    for row in rows:
        if row[0] in held:
            row[1:4] = [str(1000 * float(cell)) for cell in row[1:4]]
            row[4] = "7"  # an unused column of text
    source.write_text("\n".join(map(",".join, rows)))

    run = project.rerun()
    assert "fits/main/fold-1/seed-0/train" in run.restored
    assert {"fits/main/fold-0/seed-0/train", "fits/main/fold-2/seed-0/train"} <= run.computed
    for fold in range(3):
        model = f"fits/main/fold-{fold}/seed-0/model.safetensors"
        assert ((project.results / model).read_bytes() == (finished.results / model).read_bytes()) == (
            fold == 1
        )


def test_a_leaky_mask_fails_prove_and_nothing_is_sealed(project, finished):
    masks = project.use_own_foldseal() / "data/dataset.py"
    honest = "{name: array[rows] for name"
    assert honest in masks.read_text()
    masks.write_text(masks.read_text().replace(honest, "{name: array[rows] - array.copy().mean() for name"))

    run = project.snakemake("--keep-going", expect=1)
    assert run.failed == {f"views/fold-{fold}/prove" for fold in range(3)}
    assert "leaks: it changed when held values were poisoned" in run.output
    assert [path.name for path in project.results.glob("bundles/*")] == [finished.digest]
    for name in ("bundle.sha256", "summary.json", "report.html"):
        assert not (project.results / name).exists()


@pytest.mark.parametrize(
    ("split", "cause"),
    [
        ({"test": []}, "split.test is empty"),
        ({"test": ["f0", "f1"], "validation": ["f1"]}, 'overlap: they share "f1"'),
        ({"folds": 7}, "split.folds is 7, but the source has only 6 units"),
    ],
)
def test_an_impossible_split_is_refused_at_admission(fresh, split, cause):
    study = json.loads(fresh.study_file.read_text()) | {"split": split | {"by": "firm"}}
    fresh.study_file.write_text(json.dumps(study))
    run = fresh.foldseal("run", "study.yaml", expect=2)
    assert cause in run.output
    assert "Traceback" not in run.output
    assert (run.failed, run.computed) == ({"dataset/admit"}, set())


def test_one_map_under_two_ids_is_refused_at_admission(tmp_path):
    project = Project.create(tmp_path, LAKES)
    maps = {"pond": ["SFH", "FFF", "FFG"], "tarn": ["SFF", "FHF", "FFG"], "mere": ["SFH", "FFF", "FFG"]}
    (tmp_path / "maps.json").write_text(json.dumps(maps))
    project.change(source={"path": "maps.json"})
    run = project.foldseal("run", "study.yaml", expect=2)
    assert 'The units "mere" and "pond" have identical content' in run.output
    assert (run.failed, run.computed) == ({"dataset/admit"}, set())

    status = project.foldseal("status", "study.yaml", expect=1)
    assert "identical content" in status.output
    (log,) = project.results.glob("attempts/dataset/admit/*/log.txt")
    assert str(log.relative_to(tmp_path)) in status.output
    assert "identical content" in log.read_text()
