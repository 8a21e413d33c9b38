"""Nonsense in the study, the settings, the totals, the summary or a table is refused without a crash."""

import json
import warnings
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldseal.errors import IntegrityError
from foldseal.format.bag import open_bag
from foldseal.format.cohort import read_cohort
from foldseal.format.documents import parse_document
from foldseal.format.study import Settings
from foldseal.format.summary import Summary
from foldseal.format.table_reader import Tables
from foldseal.format.totals import TotalsDocument
from foldseal.format.totals_files import read_totals
from foldseal.statistics.analysis import Analysis
from foldseal.statistics.totals import unpack
from foldseal.verify.figures import check_summary, check_tables, summary_from_items, summary_from_totals
from foldseal.verify.payload import read_payload
from foldseal.verify.protocol import check_protocol
from tests.bundle.forgery import edit_table
from tests.bundle.test_tampering import writable_copy

NONSENSE = {
    str: ["nothing", "unit", "seed"],
    int: [0, -1, 7, 10**30],
    float: [0.0, -1e300, float("nan")],
    bool: [True, False],
    type(None): ["nothing", [], 1.0],
}


def mutants(document):
    """Copies with one thing changed or dropped. Of the entries of a list, only the first and last are."""
    if isinstance(document, dict):
        for key, value in document.items():
            yield {other: kept for other, kept in document.items() if other != key}
            yield from (document | {key: changed} for changed in mutants(value))
    elif isinstance(document, list):
        yield from ([], document[1:], [*document, *document[:1]], [*document, "nothing"])
        for index in {0, len(document) - 1} if document else ():
            for changed in mutants(document[index]):
                yield [*document[:index], changed, *document[index + 1 :]]
    else:
        yield from (value for value in NONSENSE[type(document)] if value != document)


def settings_in(folder):
    return json.loads((folder / "summarize.receipt.json").read_text())["predicate"]["settings"]


def check_from_items(folder, settings):
    analysis = parse_document(settings, Analysis, "settings")
    cohort = read_cohort(folder / "dataset/cohort.parquet")
    summary_from_items(folder / "summary.json", analysis, Tables(folder), cohort)
    check_tables(Tables(folder), analysis, cohort, [path.name for path in folder.glob("*.parquet")])


def documents_in(data):
    summary, totals = (json.loads((data / f"{name}.json").read_text()) for name in ("summary", "totals"))
    return {"settings": settings_in(data), "summary": summary, "totals": totals}


def check_from_totals(data, packed, settings, summary, totals):
    analysis = parse_document(settings, Analysis, "settings")
    sealed = parse_document(summary, Summary, "summary.json")
    packed = packed._replace(document=parse_document(totals, TotalsDocument, "totals.json"))
    tallies = unpack(analysis, packed, data)
    recounted, _ = summary_from_totals(data / "summary.json", analysis, sealed, tallies, Tables(data))
    check_summary(data / "summary.json", sealed, recounted)


def other_columns(count):
    yield from (pa.array([value] * count) for value in ("text", 1.5, -1, True, None, [1], b"bytes", {"a": 1}))
    yield from (pa.array([None, *[value] * count][:count]) for value in ("text", 1.5, True))


@pytest.fixture(autouse=True)
def _without_numpys_warnings():
    warnings.simplefilter("ignore", RuntimeWarning)


@pytest.mark.parametrize("name", ["settings", "summary", "totals"])
def test_in_a_private_bundle(finished, name):
    data = finished.bundle / "data"
    documents, packed = documents_in(data), read_totals(data)
    check_from_totals(data, packed, **documents)
    for mutant in mutants(documents[name]):
        with suppress(IntegrityError):
            check_from_totals(data, packed, **documents | {name: mutant})


def test_in_the_settings_of_a_bundle_with_its_items(published):
    data = published.bundle / "data"
    check_from_items(data, settings_in(data))
    for mutant in mutants(settings_in(data)):
        with suppress(IntegrityError):
            check_from_items(data, mutant)


def test_in_the_study(published):
    data = published.bundle / "data"
    digests = open_bag(published.bundle, published.digest)
    files = {name.removeprefix("data/"): digest for name, digest in digests.items()}
    flow = read_payload(data, files).flow
    refused = 0
    for mutant in mutants(flow.study.document):
        try:
            check_protocol(replace(flow, study=Settings.parse(mutant, "study.json")), files, ())
        except IntegrityError:
            refused += 1
    assert refused > 100


def test_in_a_column(published, tmp_path):
    data = writable_copy(published.bundle / "data", tmp_path / "data")
    path = data / "fits/main/fold-0/seed-0/scores.parquet"
    table = pq.read_table(path)
    for index, name in enumerate(table.column_names):
        for column in other_columns(table.num_rows):
            pq.write_table(table.set_column(index, name, column), path)
            with pytest.raises(IntegrityError, match=r"parquet|negative values"):
                check_from_items(data, settings_in(data))


def test_a_misspelt_column_gets_a_suggestion(published, tmp_path):
    data = writable_copy(published.bundle / "data", tmp_path / "data")
    path = data / "fits/main/fold-0/seed-0/scores.parquet"
    edit_table(path, lambda table: table.rename_columns({"squared_error": "square_error"}))
    with pytest.raises(IntegrityError, match=r'no column "squared_error". Did you mean "square_error"'):
        check_from_items(data, settings_in(data))


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda settings: settings["estimates"][0].update(table="nothing"), 'unknown table "nothing"'),
        (lambda settings: settings["criteria"][0].update(metric="nothing"), 'unknown metric "nothing"'),
        (lambda settings: settings["criteria"][0].update(arm="nobody"), 'names "nobody"'),
        (lambda settings: settings["tables"][0].update(stage="nothing"), 'unknown stage "nothing"'),
        (lambda settings: settings["intervals"].update(draws=10**9), "out of range"),
        (lambda settings: settings.update(views=[]), "there are no views"),
    ],
)
def test_a_refusal_of_the_settings_says_what_is_wrong(published, change, problem):
    settings = settings_in(published.bundle / "data")
    change(settings)
    with pytest.raises(IntegrityError, match=f"settings: is malformed: .*{problem}"):
        parse_document(settings, Analysis, "settings")
