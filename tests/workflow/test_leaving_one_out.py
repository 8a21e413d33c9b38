import pytest

from foldseal.errors import InputError
from foldseal.study.file import load_study
from tests.project import firms_csv


def test_each_unit_is_a_fold(fresh):
    fresh.change(split={"folds": "each"})
    fresh.quickly()
    assert sorted(unit for fold in range(6) for unit in fresh.units_of(fold)) == [f"f{k}" for k in range(6)]
    assert fresh.summary["arms"]["main"]["rmse"]["fits"] == 6


def test_the_count_follows_the_data_the_reserve_and_copies(fresh):
    def folds(**split):
        fresh.change(split={"folds": "each"} | split)
        return load_study(fresh.study_file).settings.split.folds

    assert folds() == 6
    copies = [line.replace("f0", "f7") for line in firms_csv().splitlines() if line.startswith("f0")]
    (fresh.folder / "firms.csv").write_text(firms_csv() + "f6,1.5,1.5,7,x\n" + "\n".join(copies))
    assert folds(duplicates="allow") == 8
    assert folds(duplicates="together") == 7
    assert folds(reserve=["f1", "f2"]) == 5


def test_it_takes_no_other_scheme(fresh):
    fresh.change(split={"folds": "each", "stratify": "y"})
    with pytest.raises(InputError, match="stratify to decide"):
        load_study(fresh.study_file)
