"""`verify` refuses a bundle that was tampered with, and names the file."""

import os
import re
import shutil
import subprocess
import sys

import pyarrow as pa
import pytest

from foldseal.errors import InputError, IntegrityError
from foldseal.format.bag import FORMAT
from foldseal.format.documents import as_json
from foldseal.verify.verifier import verify
from tests.bundle.forgery import edit_json, edit_table, rebind_all, rebind_bag, rebind_tags
from tests.project import flip_byte

FIT = "fits/main/fold-0/seed-0"


def writable_copy(source, target):
    return shutil.copytree(source, target, copy_function=shutil.copyfile)


@pytest.fixture(params=["published", "finished"], ids=["published", "private"])
def sealed(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def bundle(sealed, tmp_path):
    return writable_copy(sealed.bundle, tmp_path / "moved")


@pytest.fixture
def data(bundle):
    return bundle / "data"


@pytest.fixture
def tables(sealed, bundle, data):
    """Where the item tables are. `refused` gives them to `verify`, if they are not in the bundle."""
    return writable_copy(sealed.items, bundle.with_name("items")) if sealed.items.exists() else data


def refused(bundle, digest, file, problem):
    items = bundle.with_name("items")
    with pytest.raises(IntegrityError, match=f"{re.escape(file)}.*{problem}"):
        verify(bundle, digest, items if items.exists() else None)


def test_a_moved_copy_verifies_without_the_source_torch_or_its_own_code(bundle, sealed, tmp_path):
    script = (
        "import sys; sys.modules.update(torch=None, my_hooks=None); from foldseal.cli.app import main; main()"
    )
    command = [sys.executable, "-c", script, "verify", "moved", "--sha256", sealed.digest.upper()]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "mae: the mean over items of scores.absolute_error; 48 items in 6 units.\n" in ran.stdout
    assert "\n\nVerified" in ran.stdout

    flip_byte(bundle / "data/summary.json")
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stdout) == (1, "")
    assert ran.stderr.startswith("foldseal: moved/data/summary.json: ")


def test_rebinding_alone_passes_so_the_forgeries_below_fail_for_their_content(bundle, sealed):
    digest = rebind_all(bundle)
    assert digest != sealed.digest
    assert as_json(verify(bundle, digest).summary)["arms"] == sealed.summary["arms"]


def test_a_flipped_byte_in_any_file(bundle, sealed):
    for path in [path for path in bundle.rglob("*") if path.is_file()]:
        flip_byte(path)
        refused(bundle, sealed.digest, str(path), "digest")
        flip_byte(path)


def test_a_truncated_file(bundle, data, sealed):
    (data / "report.html").write_text("")
    refused(bundle, sealed.digest, "report.html", "does not have the digest")


def test_a_missing_file(bundle, data, sealed):
    (data / FIT / "model.safetensors").unlink()
    refused(bundle, sealed.digest, f"{FIT}/model.safetensors", "is missing")
    refused(bundle, rebind_all(bundle), f"{FIT}/model.safetensors", "is missing")


@pytest.mark.parametrize("name", ["notes.txt", "data/notes.txt", "data/code/notes.txt"])
def test_an_extra_file(bundle, sealed, name):
    (bundle / name).write_text("trust me")
    refused(bundle, sealed.digest, name, "extra file")
    refused(bundle, rebind_all(bundle), "notes.txt", "extra file")


@pytest.mark.parametrize("name", ["data/summary.json", "data/fits", "tagmanifest-sha256.txt"])
def test_a_symbolic_link_to_the_right_content(bundle, sealed, tmp_path, name):
    (bundle / name).symlink_to((bundle / name).rename(tmp_path / "outside"))
    refused(bundle, sealed.digest, name, "symbolic link")


def test_a_named_pipe_is_not_opened(bundle, data, sealed):
    (data / "report.html").unlink()
    os.mkfifo(data / "report.html")
    refused(bundle, sealed.digest, "report.html", "special file")


@pytest.mark.parametrize("path", ["data/../../outside", "../outside", "/outside"])
def test_a_manifest_path_that_leaves_the_bundle(bundle, path):
    with (bundle / "manifest-sha256.txt").open("a") as manifest:
        manifest.write(f"{'0' * 64}  {path}\n")
    refused(bundle, rebind_tags(bundle), path, "leaves the bundle")


def test_a_receipt_path_that_leaves_the_bundle(bundle, data):
    edit_json(
        data / "report.receipt.json", lambda receipt: receipt["subject"][0].update(name="../report.html")
    )
    refused(bundle, rebind_all(bundle), "report.receipt.json", "breaks receipt.schema.json")


def test_a_wrong_external_digest(bundle):
    refused(bundle, "0" * 64, "tagmanifest-sha256.txt", "the digest that you gave")
    with pytest.raises(InputError, match="not a SHA-256 digest"):
        verify(bundle, "")


def test_an_unknown_format_version(bundle):
    info = bundle / "bag-info.txt"
    info.write_text(info.read_text().replace(f"Version: {FORMAT}", "Version: 99"))
    refused(bundle, rebind_tags(bundle), "bag-info.txt", "unknown format version 99")


def test_models_swapped_between_folds(bundle, data):
    first, second = (data / f"fits/main/fold-{fold}/seed-0/model.safetensors" for fold in (0, 1))
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    refused(bundle, rebind_bag(bundle), f"{FIT}/model.safetensors", "is not the file that")
    refused(bundle, rebind_all(bundle), f"{FIT}/model.safetensors", "trained on another fold")


def test_a_fold_scored_by_another_folds_model(bundle, data):
    other = {"name": "fits/main/fold-1/seed-0/model.safetensors"}
    edit_json(
        data / FIT / "score.receipt.json", lambda each: each["predicate"]["inputs"]["model"].update(other)
    )
    refused(bundle, rebind_all(bundle), f"{FIT}/score.receipt.json", "belongs to another view")


def _with_first(table, column, value):
    values = pa.array([value, *table[column].to_pylist()[1:]], table[column].type)
    return table.set_column(table.column_names.index(column), column, values)


@pytest.mark.parametrize(
    "file", [f"{FIT}/scores.parquet", "scores.parquet", "baselines/constant/fold-1/scores.parquet"]
)
@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda table: table.slice(1), "missing"),
        (lambda table: table.slice(0, 0), "missing"),
        (lambda table: pa.concat_tables([table, table.slice(0, 1)]), "doubled"),
        (lambda table: _with_first(table, "squared_error", float("nan")), "not finite"),
        (lambda table: _with_first(table, "squared_error", float("inf")), "not finite"),
        (lambda table: _with_first(table, "unit", "stranger"), "unit"),
        (lambda table: table.drop_columns("item"), 'no column "item"'),
    ],
)
def test_a_bad_score_row(bundle, tables, file, change, problem):
    edit_table(tables / file, change)
    refused(bundle, rebind_all(bundle), f"{tables.name}/{file}", problem)


def test_an_edited_score(bundle, tables):
    for file in (f"{FIT}/scores.parquet", "scores.parquet"):
        edit_table(tables / file, lambda table: _with_first(table, "squared_error", 0.0))
    refused(bundle, rebind_all(bundle), "summary.json", "arms.main.rmse.value is .* but the scores give")


@pytest.mark.parametrize("field", ["value", "low", "high", "n"])
def test_an_edited_figure(bundle, data, tables, field):
    def nudge(summary):
        summary["arms"]["main"]["rmse"][field] += 1 if field == "n" else -1e-7

    edit_json(data / "summary.json", nudge)
    refused(bundle, rebind_all(bundle), "summary.json", f"arms.main.rmse.{field}")


def test_a_failed_criterion_marked_as_passed(bundle, data):
    edit_json(data / "summary.json", lambda summary: summary["criteria"][0].update(passed=True))
    refused(bundle, rebind_all(bundle), "summary.json", "criteria.0.passed")


def test_an_edited_point_of_a_curve(finished_lakes, tmp_path):
    bundle = writable_copy(finished_lakes.bundle, tmp_path / "lakes")
    edit_json(bundle / "data/summary.json", lambda s: s["groups"]["arms"]["main"]["risk"][3].update(high=2.0))
    refused(bundle, rebind_all(bundle), "summary.json", "groups.arms.main.risk.3.high")


@pytest.mark.parametrize(
    ("pattern", "text", "problem"),
    [
        (
            r"(<th>main</th><td[^>]*><span>)([^<]*)",
            r"\1<!--\2-->0.001",
            "shows .*0.001.* in its results table",
        ),
        (r"<th>main</th>(.*\s*<tr>)(<th>.*?</th>)", r"\2\1<th>main</th>", "in its results table"),
        ("FAILED", "passed", "shows .*passed.* for criteria/0"),
        ("<li.*?Criterion.*", "", "does not show criteria/0"),
    ],
)
def test_an_edited_figure_in_the_report(bundle, data, pattern, text, problem):
    (data / "report.html").write_text(re.sub(pattern, text, (data / "report.html").read_text()))
    refused(bundle, rebind_all(bundle), "report.html", problem)


def test_an_item_dropped_from_the_cohort_and_every_table(bundle, tables):
    for path in [tables / "dataset/cohort.parquet", *tables.rglob("scores.parquet")]:
        edit_table(path, lambda table: table.filter(table["item"].to_numpy() != 0))
    refused(bundle, rebind_all(bundle), "cohort.parquet", "the 48 items that were admitted")


@pytest.mark.parametrize(
    ("change", "file"),
    [
        (lambda study: study["arms"]["main"].update(epochs=1), "train.receipt.json"),
        (lambda study: study["split"].update(seed=1), "split.receipt.json"),
        (lambda study: study["compare"].update(criteria=[]), "summarize.receipt.json"),
        (lambda study: study.pop("arms"), "study.json"),
    ],
)
def test_a_study_file_that_is_not_what_ran(bundle, data, change, file):
    edit_json(data / "study.json", change)
    refused(bundle, rebind_all(bundle), file, "(disagree|malformed)")


def test_user_code_that_is_not_what_ran(bundle, data):
    (data / "code/my_limits.py").write_text("SLACK = 9\n")
    refused(bundle, rebind_all(bundle), "code/my_limits.py", "not the code that")


def test_a_proof_that_failed(bundle, data):
    edit_json(data / "views/fold-2/proof.json", lambda proof: proof.update(poisoned_view="0" * 64))
    refused(bundle, rebind_all(bundle), "views/fold-2/proof.json", "does not prove")


def test_a_unit_moved_to_another_fold(bundle, tables):
    edit_table(
        tables / "dataset/folds.parquet", lambda t: _with_first(t, "fold", (t["fold"][0].as_py() + 1) % 3)
    )
    refused(bundle, rebind_all(bundle), "folds.parquet", "not the split")


def test_lenient_schemas_excuse_nothing(bundle, data):
    (data / "schemas/receipt.schema.json").write_text("true")
    edit_json(data / "report.receipt.json", lambda receipt: receipt.update(predicateType="other"))
    refused(bundle, rebind_all(bundle), "report.receipt.json", "predicateType")


def test_a_sealed_schema_cannot_fetch_another(bundle, data, tmp_path):
    (tmp_path / "other.json").write_text("true")
    (data / "schemas/study.schema.json").write_text(f'{{"$ref": "{(tmp_path / "other.json").as_uri()}"}}')
    refused(bundle, rebind_all(bundle), "study.schema.json", "not a self-contained")


def test_a_summary_with_two_values_for_one_key(bundle, data):
    text = (data / "summary.json").read_text()
    (data / "summary.json").write_text(text.replace('"value":', '"value": 0.0, "value":', 1))
    refused(bundle, rebind_all(bundle), "summary.json", "a key is repeated")


def test_a_bug_in_the_verifier_is_not_blamed_on_the_bundle(finished, monkeypatch):
    monkeypatch.setattr("foldseal.verify.fits._check_view", lambda *_: {}["a slip"])
    with pytest.raises(KeyError, match="a slip"):
        verify(finished.bundle, finished.digest)
