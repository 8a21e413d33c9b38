from dataclasses import replace

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import torch

from foldseal.data.dataset import Source
from foldseal.errors import InputError, LeakError
from foldseal.studies.table import source
from foldseal.studies.table.learner import learner
from foldseal.study.file import load_study
from foldseal.testing import assert_read_does_not_leak, poison_table
from tests.project import REPOSITORY

SOURCE = {
    "categorical": [],
    "missing": [],
    "text_columns": [],
    "file_columns": [],
    "spellings": None,
    "decimal": None,
    "encoding": "utf-8",
    "columns": None,
}
CLEAN = "firm,a,y\n007,1,2\n7,3,4.5\n"


def read(path, content=None, features=("a",), by="firm", **settings):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return source.read(
        Source(
            path,
            SOURCE | settings,
            by,
            ({"problem": "regression", "target": "y", "sample_weight": None, "features": list(features)},),
        )
    )


def contents(dataset):
    return dataset.units, {name: dataset["rows"][name].tolist() for name in ("a", "y")}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        'firm, a ,y,\n\n"007", 1 ,2e0,\n,,,\n7,3,4.5,\n\n',
        "Firms, by year;;\n\nFIRM;A;Y\n007 ;1;2\n  \n7;3,0;4,5\n",
        "sep=;\nfirm;a;y\n007;1;2\n7;3;4.5\n",
        'Report,,\nfirm: all,,\nfirm,a,y\n007,1,2\n7,3,"4,5"\n',
        'a,firm,y\n1, "007",2\n3, "7" ,4.5\n',
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|").replace("\n", "\r"),
    ],
)
def test_a_csv_file_gives_its_values_and_ids_keep_their_zeros(tmp_path, text):
    assert contents(read(tmp_path / "T.CSV", text)) == (("007", "7"), {"a": [1, 3], "y": [2, 4.5]})


def test_a_cell_may_be_a_long_document(tmp_path):
    document = "word " * 40_000 + "end"
    content = f"firm,a,y\n1,{document},2\n2,short,3\n"
    assert read(tmp_path / "t.csv", content, text_columns=["a"])["rows"]["a"].tolist() == [document, "short"]


def test_an_unused_column_is_not_read(tmp_path):
    for cell in ("5", "", '"two\nlines"'):
        rows = read(tmp_path / "t.csv", f"firm,a,y,year\n1,1,2,1999\n2,3,4,{cell}\n")["rows"]
        assert {name: values.tolist() for name, values in rows.arrays.items()} == {"a": [1, 3], "y": [2, 4]}


@pytest.mark.parametrize(
    ("column", "message"),
    [({"firm": [1.0, np.nan]}, 'row 2: column "firm" is empty'), ({"a": [[1], [2]]}, "not numbers")],
)
def test_a_bad_parquet_column_is_refused(tmp_path, column, message):
    pq.write_table(pyarrow.table({"firm": [1, 2], "a": [1, 2], "y": [3, 4]} | column), tmp_path / "t.parquet")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.parquet")


def test_grouped_digits_missing_marks_and_respelt_ids(tmp_path):
    text = "firm;a;y\nAcme;1.234,5;NA\nacme ;?;1 000\nAcme;-999,00;2\nb;−1;3\n"
    data = read(tmp_path / "t.csv", text.encode("utf-16"), missing=["?", -999], encoding="utf-16")
    assert (data.units, data["rows"].unit.tolist()) == (("Acme", "b"), [0, 0, 0, 1])
    np.testing.assert_array_equal(data["rows"]["a"], [1234.5, np.nan, np.nan, -1])
    np.testing.assert_array_equal(data["rows"]["y"], [np.nan, 1000, 2, 3])
    assert 'Missing values: 2 in "a", 1 in "y".' in data.notes


def test_only_a_column_of_words_is_categorical_unasked(tmp_path):
    assert read(tmp_path / "t.csv", "firm,a,y\n1,none,1\n2,11th,2\n3,PhD,2\n")["rows"]["a"][1] == "11th"
    assert read(tmp_path / "t.csv", "firm,a,y\n1,red,1\n2,,2\n")["rows"]["a"].tolist() == ["red", ""]
    assert read(tmp_path / "t.csv", CLEAN.replace(",1,", ",01,"), categorical=["A"])["rows"][
        "a"
    ].tolist() == ["01", "3"]


@pytest.mark.parametrize(
    ("spellings", "found"), [("keep", ["AA", "Aa", "2.0"]), ("merge", ["AA", "AA", "2"])]
)
def test_the_user_says_whether_case_parts_categories(tmp_path, spellings, found):
    text = "firm,a,y\n1,AA,1\n1.0,Aa,2\n1,2.0,3\n"
    data = read(tmp_path / "t.csv", text, categorical=["a"], spellings=spellings)
    assert (data.units, data["rows"]["a"].tolist()) == (("1",), found)


def test_parquet_gives_what_csv_does(fresh):
    pq.write_table(pyarrow.csv.read_csv(fresh.folder / "firms.csv"), fresh.folder / "firms.parquet")
    assert contents(read(fresh.folder / "firms.parquet")) == contents(read(fresh.folder / "firms.csv"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n8,n/a*,1\n", r't\.csv, row 5: column "a" holds "n/a\*", which is not a finite number'),
        (CLEAN + "Source: a survey,,\n", 'row 4 has neither "y" nor any feature'),
        ("firm,a,y\n1,$5,1\n2,$6,2\n", "list it under source.categorical"),
        ("firm,a,y\n1,1,yes\n2,2,no\n", "set problem: classification"),
        (
            "firm;a;y\n1;1,5;1\n2;2;2.25\n",
            r'row 2: column "a" holds "1,5", but .* row 3: column "y" holds "2.25"',
        ),
        ("firm;a;y\n1;1.500;1\n2;2;2\n", 'holds "1.500", whose mark may be a decimal one or may group'),
        ('firm,a,y\n1,"1,500",1\n2,2,2\n', "Set source.decimal"),
        (CLEAN.encode("utf-16"), "name its encoding"),
        ("firm,A,A ,y\n1,1,1,1\n".replace("A ", "a\u200b"), "could be"),
        (CLEAN + "8,inf,1\n", 'row 4: column "a" holds "inf"'),
        (CLEAN + " ,1,1\n", 'row 4: column "firm" is empty'),
        ("Title\n" + CLEAN + "8,1\n", "row 5 has 2 cells, but the header has 3"),
        (CLEAN.replace(",y", ",yy"), 'no column "y". Did you mean "yy"'),
        ("firm,a,a,y\n1,1,1,1\n", '2 columns named "a"'),
        (CLEAN + "8,1,1\n" * 3 + "Summe,7,9.5\nMittel,1.4,1.9\n", "row 7 holds the totals"),
        (CLEAN + "8,1,1\n" * 3 + "Total,,9.5\n", "row 7 holds the totals"),
        ("firm,a,y\n1,AA,1\n2,aa,2\n", 'row 3: column "a" holds "aa", and other rows "AA"'),
        ("firm,a,y\nAll,5,10\n" + "8,1,2\n" * 5, "row 2 holds the totals"),
        ('firm,a,y,note\n1,1,1,"5 inch\n2,2,2,x\n', 'row 2: column "note" opens a quote'),
        ("firm,a,y\n", "has no rows"),
        ("", "is empty"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv", content)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": ["a", "y"]}, "is the target"),
        ({"by": "a"}, "names the groups"),
        ({"by": None}, "split.by"),
    ],
)
def test_a_leak_by_choice_of_columns_is_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv", CLEAN, **settings)


class Projected(torch.nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(8, outputs)
        self.projection = torch.randn(inputs, 8)

    def forward(self, rows):
        return super().forward(rows @ self.projection)


def test_a_model_that_its_state_dict_does_not_hold_is_refused(fresh, monkeypatch):
    monkeypatch.setattr(source, "Projected", Projected, raising=False)
    fresh.change(options={"features": ["a"], "model": f"{source.__name__}:Projected"})
    with pytest.raises(InputError, match="register_buffer"):
        learner(read(fresh.folder / "firms.csv"), None, load_study(fresh.study_file).arms["main"])


def test_read_does_not_leak(fresh):
    assert_read_does_not_leak(fresh.study_file, poison_table)


def test_nor_does_it_with_categories_and_gaps():
    assert_read_does_not_leak(REPOSITORY / "resources/template/study.yaml", poison_table)


def test_the_helper_catches_a_read_that_standardises(fresh, monkeypatch):
    honest = source.read

    def leaky(given):
        data = honest(given)
        return replace(data, shared={"mean": data["rows"]["y"].mean(keepdims=True)})

    monkeypatch.setattr(source, "read", leaky)
    with pytest.raises(LeakError, match="fold 0's values reach its training view"):
        assert_read_does_not_leak(fresh.study_file, poison_table)


def test_the_helper_refuses_a_poison_that_does_nothing(fresh):
    with pytest.raises(InputError, match="changed nothing"):
        assert_read_does_not_leak(fresh.study_file, lambda given, held, scratch: given)
