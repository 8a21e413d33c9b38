"""Tables as people and programs really save them."""

import datetime as dt
import gzip
import json
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_score

import foldseal
from foldseal.data.admission import admit
from foldseal.data.dataset import TOGETHER, Source
from foldseal.data.division import divide
from foldseal.errors import InputError
from foldseal.format.splits import parse_split
from foldseal.studies.table import source
from foldseal.studies.table.columns import ALL, CLOCK
from tests.project import TABLE, Project
from tests.studies.table_fits import admitted, fitted
from tests.studies.test_table import CLEAN, SOURCE, contents, read

EXPECTED = (("007", "7"), {"a": [1, 3], "y": [2, 4.5]})
BY_ROW = {"by": "row", "folds": 5, "seed": 0, "duplicates": "together"}


def classes(path, target, features=("a",), **settings):
    path.write_text("a,y\n" + "".join(f"{row},{value}\n" for row, value in enumerate(target)))
    use = {"problem": "classification", "target": "y", "sample_weight": None, "features": list(features)}
    return source.read(Source(path, SOURCE | settings, "row", (use,)))["rows"]["y"].tolist()


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ('firm,a,y,note\n007,1,2,"North depot\n1 High St, Leeds, UK, EU"\n7,3,4.5,"a\n\nb"\n', {}),
        ('note,firm,a,y\n"Hello\nI came, saw, won, and left\nBye",007,1,2\nx,7,3,4.5\n', {}),
        ('firm,note,a,y\n007,"Flat 2\n12, High Street",1,2\n7,x,3,4.5\n', {}),
        ("007;1,0;2,0\n7;3,0;4,5\n", {"columns": ["firm", "a", "y"]}),
        ("firm,a,note,note,y\n007,1,x,y,2\n7,3,x,y,4.5\n", {}),
        ("firm,a,y\n007,1,2\n\ufeffFirm,A,Y\n7,3,4.5\n", {}),
        ('A study of firm a and y\n  firm    a   y\n  007     1   2\n\n  "7"\t3   4.5  \n', {}),
        ("# firm a y\n007 1 2\n7 3 4.5\n", {}),
        ("# firm,a,y\n007,1,2\n7,3,4.5\n", {}),
        ('"firm" "a" "y"\n"r 1" "007" 1 2\n"r 2" "7" 3 4.5\n', {}),
        ("|A title\n007, 1, x, 2\n7, 3, x, 4.5\n", {"columns": ["firm", "a", "note", "y"]}),
        ("007 1 2\n7 3 4.5\n", {"columns": ["firm", "a", "y"]}),
        (CLEAN, {"columns": ["firm", "a", "y"]}),
    ],
)
@pytest.mark.parametrize("name", ["t.csv", "T.TXT.GZ"])
def test_text_in_other_forms(tmp_path, text, settings, name):
    content = gzip.compress(text.encode()) if name.endswith("GZ") else text
    assert contents(read(tmp_path / name, content, **settings)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("20,0,0\n21,0,0\n", {}, "If it has no header, name all its columns, in order, under source.columns"),
        ("20,0,0\n21,0,0\n", {"columns": ["firm", "y"]}, "names 2 columns, but row 1 of t.csv has 3"),
        ("firm,a,y,note\n1,1,1,x\n,,,x\n", {}, 'row 3: column "firm" is empty'),
        ("1,,\n2,2,2\n", {"columns": ["firm", "a", "y"]}, 'row 1 has neither "y" nor any feature'),
        ("firm\ta\ty\n1\t1\t2\t9\n2\t3\t4\t8\n", {}, "If a column has no title"),
        ('firm,note,a,y\nBo,",3,4\nCy,",5,1\n', {}, 'row 2: column "note" opens a quote'),
        ("firm,a,y\n1,23-01-16,1\n2,24-01-21,2\n", {}, "or year-first"),
        ("firm;a;y\n1;1,500;2\n2;950;3\n", {}, 'holds "1,500", whose mark may be a decimal one'),
        (
            'firm,a,y,note\n1,1,1,"5 inch\n2,2,2,x\n3,3,3,6"\n4,4,4,x\n',
            {},
            'row 2: column "note" opens a quote',
        ),
        ('note,firm,a,y\n"x,1,1,1\nx,2,2,2\n', {}, "row 2"),
        (
            "firm,a,y\n1,01/02/2024,1\n2,03/04/2024,2\n",
            {},
            'row 2: .*"01/02/2024", whose day, month and year.*source.dates',
        ),
        (
            "firm,a,y\n1,2024-02-28,1\n2,2024-02-30,2\n3,2024-03-01,2\n",
            {},
            'row 3: .*"2024-02-30", which is no date',
        ),
        ("firm,a,y\n1,13/01/2024,1\n2,01/13/2024,2\n3,14/01/2024,2\n", {}, 'row 3: .*"01/13/2024"'),
        ("firm,a,y\n1,250,1\n2,250.0,2\n3,250.1,3\n", {"categorical": ["a"]}, "Set source.spellings"),
    ],
)
def test_what_is_ambiguous_gets_a_message(tmp_path, text, settings, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv", text, **settings)


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    rows = [
        ["Firms"],
        [],
        [None, "firm", "a", "y", "day"],
        [None, "007", 1, 2, dt.date(2024, 1, 2)],
        [],
        [None, 7, 3, 4.5, dt.datetime.fromisoformat("2024-01-03 06:00")],
    ]
    for row in rows:
        sheet.append(row)
    book.save(path := tmp_path / "t.xlsx")
    data = read(path, features=("a", "day"))
    assert (contents(data), data.rows.tolist(), data["rows"]["day"].tolist()) == (
        EXPECTED,
        [4, 6],
        [19724, 19725.25],
    )
    book.copy_worksheet(sheet)["C4"] = 9
    book.save(path)
    with pytest.raises(InputError, match='in "Data", "Data Copy". Choose one as source.sheet'):  # noqa: RUF043
        read(path)
    assert (contents(read(path, sheet="data")), read(path, sheet=3)["rows"]["a"][0]) == (EXPECTED, 9)


def test_a_parquet_folder_with_partitions_runs_like_its_file(fresh):
    table = pd.read_csv(fresh.folder / "firms.csv").sort_values("firm", kind="stable")
    table.to_csv(fresh.folder / "firms.csv", index=False)
    table.to_parquet(fresh.folder / "firms", partition_cols=["firm"])
    (fresh.folder / "firms/_SUCCESS").touch()
    expected = fresh.quickly().summary
    fresh.change(source={"path": "firms"})
    assert fresh.quickly().summary == expected


def test_every_part_of_a_parquet_folder_is_read_in_its_order(tmp_path):
    for name, unused in (("part.2.pq", 2), ("part.10.PARQUET", "x"), ("part.1.parquet", 1)):
        number = int(name.split(".")[1])
        pq.write_table(pa.table({"id": [unused], "firm": [number], "a": [number], "y": [1]}), tmp_path / name)
    assert read(tmp_path)["rows"]["a"].tolist() == [1, 2, 10]
    pq.write_table(pa.table({"a": [3], "y": [1]}), tmp_path / "part.3.parquet")
    with pytest.raises(InputError, match='Only one of .* has "firm"'):  # noqa: RUF043
        read(tmp_path)


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)])
def test_uuids_are_ids(tmp_path, kind):
    ids = [uuid.UUID(int=number << 100) for number in (200, 201)]
    firm = pa.array([uid.bytes for uid in ids], pa.binary(16)).cast(kind)
    pq.write_table(pa.table({"firm": firm, "a": [1, 2], "y": [3, 4]}), tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").units == tuple(map(str, ids))


def test_rs_unnamed_column_can_be_the_group_and_is_not_among_all_features(tmp_path):
    (path := tmp_path / "t.csv").write_text('"","x","Id","fold","y"\n"p 1",1,a1,0,2\n"p 2",3,a2,1,4\n')
    use = {"problem": "regression", "target": "y", "sample_weight": None, "features": {"except": ["id"]}}
    assert source.read(Source(path, SOURCE, "", (use,))).units == ("p 1", "p 2")
    data = source.read(Source(path, SOURCE, "row", (use,), labels=("fold",)))
    assert (data.features, data.shared[ALL].tolist()) == (("x",), ["x", "Id"])
    with pytest.raises(InputError, match='no column "idd". Did you mean "Id"'):  # noqa: RUF043
        source.read(Source(path, SOURCE, "row", (use | {"features": {"except": ["idd"]}},)))


def test_all_features_give_the_fits_of_their_list(fresh):
    arms = {
        "all": {"features": "all"},
        "but": {"features": {"except": ["note", "B"]}},
        "a": {"features": ["a"]},
    }
    fresh.change(arms=arms | {"listed": {"features": ["a", "b", "note"]}}, compare={"criteria": []})
    figures = fresh.quickly().summary["arms"]
    assert figures["all"] == figures["listed"] != figures["but"] == figures["a"]


def test_marks_of_missing_classes_and_classes_that_look_like_them(tmp_path):
    path = tmp_path / "t.csv"
    assert classes(path, ["yes", "NA", "?", "#DIV/0!", "NO"]) == ["yes", "", "", "", "NO"]
    assert classes(path, "+-+") == list("+-+")
    for target, mark in ((["EU", "NA", "AS"], "NA"), (["Mg", "Na"], "Na"), (["yes", "-", "no"], "-")):
        with pytest.raises(
            InputError, match=f'row 3: column "y" holds "{mark}", which may be a class .*not_missing'
        ):
            classes(path, target)
        assert (classes(path, target, not_missing=[mark]), classes(path, target, missing=[mark])[1]) == (
            target,
            "",
        )


def test_ids_merge_across_zero_decimals_and_codes_stay_as_written(tmp_path):
    text = "firm;a;y\n7;250;1\n7.00;250.0;2\n7,0;250.1;3\n"
    data = read(tmp_path / "t.csv", text, categorical=["a"], spellings="keep")
    assert (len(data.units), data["rows"]["a"].tolist()) == (1, ["250", "250.0", "250.1"])


SHOPS = "firm,a,b,y\n" + "".join(
    f"s{row},{3 + row % 4},{30 + 1.7 * row:.1f},{410 + 37 * row**2}\n" for row in range(8)
)


@pytest.mark.parametrize(
    ("last", "what"),
    [
        ("Total,36,29.8,8460", "totals"),
        ("zz,,12.5,8460", "totals"),
        ("zz,4.5,35.95,1057.5", "means"),
        ("Average,4.5,,1058", "means"),
    ],
)
def test_a_row_of_totals_or_means_is_refused_though_not_every_column_is_one(tmp_path, last, what):
    with pytest.raises(InputError, match=f"row 10 holds the {what} of other rows"):
        read(tmp_path / "t.csv", f"{SHOPS}{last}\n", features=("a", "b"))


@pytest.mark.parametrize("last", ["9,Average,2.3,4.7", "9,Total,7,14"])
def test_a_label_is_found_in_a_column_that_is_not_used(tmp_path, last):
    with pytest.raises(InputError, match="row 5 holds the"):
        read(tmp_path / "t.csv", f"firm,shop,a,y\n1,p,1,3\n2,q,4,5\n3,r,2,6\n{last}\n")


@pytest.mark.parametrize("rows", [6, 60, 600])
def test_average_may_be_a_category(tmp_path, rows):
    rng = np.random.default_rng(rows)
    for _ in range(30):
        table = pd.DataFrame({"state": rng.choice(["Good", "Average", "Fair"], rows)})
        table = table.assign(a=rng.integers(1, 6, rows), y=rng.integers(100, 500, rows))
        assert len(read(tmp_path / "t.csv", table.to_csv(index=False), ("state", "a"), "row").units) == rows


def test_subtotals_are_refused_and_a_doubling_series_is_not(tmp_path):
    text = "firm,a,y\nn,1.5,20\nn,2.5,31\nn,4,17\nSubtotal,8,68\ns,1,12\ns,2,45\nSubtotal,3,57\nw,1,1\n"
    with pytest.raises(InputError, match="row 5 holds the totals"):
        read(tmp_path / "t.csv", text)
    doses = "firm,a,y\n" + "".join(f"{row},{2**row},{3 * 2**row}\n" for row in range(16))
    assert len(read(tmp_path / "t.csv", doses).units) == 16


def test_ordinary_tables_are_not_taken_for_having_totals(tmp_path):
    rng = np.random.default_rng(0)
    draws = (
        rng.normal,
        rng.lognormal,
        rng.poisson,
        lambda size: rng.integers(3, size=size),
        rng.standard_cauchy,
    )
    for trial in range(300):
        table = pd.DataFrame(
            draws[trial % 5](size=(rng.integers(6, 300), 3)).round(trial % 4), columns=list("aby")
        )
        table = table.sort_values("y") if trial % 2 else table
        assert len(read(tmp_path / "t.csv", table.to_csv(index=False), ("a", "b"), "row").units) == len(table)


MOMENTS = pd.to_datetime(["2024-02-13 15:04:05", "1999-12-31 00:30:00", "2024-03-01 12:00:00"])


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%y",
        "%A, %B %d, %Y",
        "%Y-%m",
        "%b %Y",
        "%m/%Y",
        "%y-%m-%d",
    ],
)
def test_dates_are_read_as_pandas_reads_them(tmp_path, form):
    cells = [*MOMENTS.strftime(form), "NA"]
    text = pd.DataFrame({"firm": range(4), "a": cells, "y": 1}).to_csv(index=False)
    expected = (pd.to_datetime(cells[:3], format=form) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    order = {"%y-%m-%d": "year-first"}.get(form)
    found = read(tmp_path / "t.csv", text, dates=order)["rows"]["a"]
    np.testing.assert_allclose(found, [*expected, np.nan], rtol=1e-13)


@pytest.mark.parametrize("codes", ["1:10 1:20 1:40 1:80", "2000-01 2001-02 2012-13", "1.2.10 1.3.11 1.13.10"])
def test_declared_codes_that_look_like_dates_stay_categories(tmp_path, codes):
    text = pd.DataFrame({"a": codes.split(), "y": 1}).to_csv(index_label="firm")
    assert read(tmp_path / "t.csv", text, categorical=["a"])["rows"]["a"].tolist() == codes.split()


@pytest.mark.parametrize(
    ("column", "days", "clock"),
    [
        (pd.to_datetime(["1970-01-02 06:00", None]).tz_localize("Asia/Kolkata"), 1 + 0.5 / 24, 1.25),
        ([dt.date(1970, 1, 3), None], 2, 2),
        ([dt.time(18), None], 0.75, 0.75),
        (pd.to_timedelta(["36h", None]), 1.5, 0),
        (pd.to_timedelta(["-6h", None]), -0.25, 0),
        (["P1DT12H", None], 1.5, 0),
        (["36:00:00", None], 1.5, 0),
    ],
)
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_zones_times_and_durations(tmp_path, column, days, clock, name):
    frame = pd.DataFrame({"firm": [1, 2], "a": column, "y": [1, 2]})
    (frame.to_csv if name == "t.csv" else frame.to_parquet)(tmp_path / name, index=False)
    rows = read(tmp_path / name)["rows"]
    np.testing.assert_allclose([rows["a"], rows[CLOCK + "a"]], [[days, np.nan], [clock, np.nan]])


@pytest.mark.parametrize("declared", [[], ["at"]])
def test_a_model_learns_the_trend_and_the_cycles_of_a_date(tmp_path, declared):
    hours = np.random.default_rng(0).uniform(0, 24 * 60, 300).round()
    at = (pd.Timestamp("2020-01-01") + pd.to_timedelta(hours, "h")).strftime("%d/%m/%Y %H:%M")
    y = hours / 100 + 3 * np.sin(2 * np.pi * hours / 24) + 2 * np.cos(2 * np.pi * hours / 168)
    options = {"target": "y", "sample_weight": None, "features": ["at"], "hidden": []}
    fit = fitted(*admitted(tmp_path, {"at": at, "y": y}, options, source={"categorical": declared}))
    assert fit.snapshot.config["cycles"] == {"at": ["day", "week"]}
    np.testing.assert_allclose(fit.model.predict({"at": pd.to_datetime(at, dayfirst=True)}), y, atol=0.05)
    with pytest.raises(InputError, match="cannot be told apart"):
        fit.model.predict({"at": ["02/01/2020 06:00"]})
    assert fit.model.predict({"at": ["02/01/2020 06:00"]}, dates="day-first") == pytest.approx(
        3.3 + 2 * np.cos(np.pi * 60 / 168), abs=0.05
    )


def test_a_loaded_model_keeps_a_category_that_looks_missing(tmp_path):
    study = TABLE | {
        "split": {"by": "row", "folds": 2},
        "options": {"target": "y", "sample_weight": None, "features": ["a"], "hidden": []},
    }
    project = Project.create(tmp_path, study | {"source": {"path": "firms.csv", "not_missing": ["NA"]}})
    (tmp_path / "firms.csv").write_text(
        "a,y\n" + "".join(f"{['EU', 'NA', ''][row % 3]},{row % 3 * 10 + row / 1000}\n" for row in range(90))
    )
    model = foldseal.load(project.quickly().bundle, sha256=project.digest, fold=0)
    assert model.predict({"a": ["EU", "NA", None]}) == pytest.approx([0, 10, 20], abs=0.5)


def by_row(path, table, problem="classification", split=BY_ROW):
    table.to_csv(path, index=False)
    use = {"problem": problem, "target": "y", "sample_weight": None, "features": "all"}
    return admit(source.read(Source(path, SOURCE, "row", (use,))), parse_split(split))


@pytest.mark.parametrize("rows", [60, 200, 2000])
def test_a_table_of_a_few_categories_scores_as_under_kfold(tmp_path, rows):
    rng = np.random.default_rng(rows)
    x = rng.integers(3, size=(rows, 3))
    x = np.column_stack([x, x[:, 0] == 0, x[:, 0] == 1, x[:, 1] * 10]).astype(int)  # columns that go together
    y = rng.random(rows) < 0.2 + 0.3 * x[:, 0]
    data, found = by_row(tmp_path / "t.csv", pd.DataFrame(x).assign(y=np.where(y, "yes", "no")))
    assert TOGETHER not in data.labels
    assert "could agree by chance" in " ".join(found.notes)
    folds = divide(data, parse_split(BY_ROW))[0]
    splits = [KFold(5, shuffle=True, random_state=seed) for seed in range(10)]
    ours, *theirs = (
        cross_val_score(LogisticRegression(), x, y, cv=cv).mean()
        for cv in (PredefinedSplit([folds[str(row)] for row in range(rows)]), *splits)
    )
    assert ours == pytest.approx(np.mean(theirs), abs=3 * np.std(theirs))


def test_copies_beyond_chance_stay_together_and_are_named_by_their_rows(tmp_path):
    table = pd.DataFrame(
        {"kind": list("abababab"), "x": [1.1, 2.2, 3.3, 4.4, 5.5, 6.6, 7.7, 8.8], "y": range(8)}
    )
    table.iloc[5] = table.iloc[2]
    data, found = by_row(tmp_path / "t.csv", table, "regression")
    assert found.duplicates == [("row 4", "row 7")]
    assert (folds := divide(data, parse_split(BY_ROW))[0])["2"] == folds["5"]
    with pytest.raises(InputError, match="The first is row 7, which equals row 4"):
        by_row(tmp_path / "t.csv", table, "regression", BY_ROW | {"duplicates": "refuse"})


@pytest.mark.parametrize("pasted", ["", "y == 1", "y >= 0"])
def test_rows_that_were_pasted_in_again_are_copies_though_each_could_be_chance(tmp_path, pasted):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 80, 500), "sex": rng.integers(2, size=500)})
    table = table.assign(bmi=rng.normal(26, 4, 500).round(1), y=rng.integers(2, size=500))
    again = table.query(pasted) if pasted else table[:0]
    found = by_row(tmp_path / "t.csv", pd.concat([table, again]))[1]
    assert found.repeated_items == pytest.approx(len(again), abs=6)


ADULT = "age work weight education years married job relation race sex gain loss hours country pay"


@pytest.mark.parametrize(
    ("file", "settings", "options", "items", "note"),
    [
        (
            "adult-test.csv",
            {"columns": ADULT.split()},
            {"target": "pay", "problem": "classification"},
            16_281,
            '963 in "work"',
        ),
        ("winequality-red.csv", {}, {"target": "quality"}, 1599, "240 item(s) are copies beyond chance"),
        ("taxis.csv", {}, {"target": "tip"}, 6433, 'durations: "dropoff", "pickup"'),
        ("Heart.csv", {}, {"target": "AHD", "problem": "classification"}, 303, '4 in "Ca", 2 in "Thal"'),
        ("Hitters.csv", {}, {"target": "Salary"}, 322, '59 in "Salary"'),
        ("Auto.csv", {}, {"target": "mpg", "features": {"except": ["name"]}}, 397, '5 in "horsepower"'),
    ],
)
def test_published_tables_are_admitted_as_they_are(reference, tmp_path, file, settings, options, items, note):
    from foldseal.data.sources import sources
    from foldseal.study.file import load_study

    study = {"name": "tiny", "kind": "table", "source": {"path": str(reference / "tables" / file)} | settings}
    (path := tmp_path / "study.yaml").write_text(
        json.dumps(study | {"split": {"by": "row"}, "options": {"features": "all"} | options})
    )
    loaded = load_study(path)
    data = source.read(sources(loaded.reading, list(loaded.sources.roots.values()))[None])
    found = admit(data, loaded.settings.split)[1]
    assert (found.items, note in " ".join(found.notes)) == (items, True)
