"""The admitted data lie on disk once, and a view takes from them just what its digest covers."""

from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from foldseal.data.copies import repeated_items
from foldseal.data.dataset import Block, Dataset
from foldseal.data.files import Files
from foldseal.data.hdf5 import write_dataset
from foldseal.data.masks import keep
from foldseal.data.stored_arrays import StoredArray, write_array
from foldseal.data.streams import Stream
from foldseal.data.views import StoredView, content_digest, write_selection, write_view
from foldseal.errors import ChangedError


def stored(array):
    with h5py.File.in_memory() as file:
        write_array(file, "array", array)
        values = file["array/codes"] if array.dtype == object else file["array"]
        return StoredArray(file["array"]).copy(), values.dtype.itemsize


@pytest.mark.parametrize(
    ("last", "size"),
    [
        (5.0, 1),
        (300.0, 2),
        (0.5, 4),
        (np.nan, 4),
        (-0.0, 4),
        (2.0**24 + 1, 4),
        (0.1, 8),
        (1e300, 8),
        (5, 1),
        (-40_000, 4),
        (2**40, 8),
    ],
)
def test_numbers_take_the_fewest_bytes_that_give_every_bit_back(last, size):
    array = np.array([*[1] * 2000, last])
    back, itemsize = stored(array)
    assert (back.tobytes(), back.dtype, itemsize) == (array.tobytes(), array.dtype, size)


@given(st.lists(st.text(), max_size=5))
def test_any_text_comes_back(words):
    array = np.array(words * 600, dtype=object).reshape(-1, 2)
    back, itemsize = stored(array)
    assert (back.tolist(), back.shape) == (array.tolist(), array.shape)
    assert itemsize == 1 or array.size < 1024


def data(units=("a", "b", "c"), values=(1.0, 2.0, 3.0), frames=(10, 20, 30), **changes):
    count = len(units)
    stream = Stream(lambda row: np.full(2, frames[row]), np.arange(count), (2,), np.uint8)
    names = np.array([f"0/{unit}.png" for unit in units], dtype=object)
    block = Block(
        np.arange(count), {"x": np.array(values)}, None, {"frame": stream}, {"file": Files(names, names)}
    )
    return Dataset(units, {"rows": replace(block, **changes)}, "rows")


def view_of(folder, dataset, kept=("a", "c")):
    folder.mkdir(exist_ok=True)
    files = [folder / name for name in ("view.json", "selection.json", "dataset.h5")]
    write_view(files[0], keep(dataset, kept))
    write_selection(files[1], None, dataset.units, kept)
    write_dataset(files[2], dataset)
    return files


def test_a_view_gives_its_own_rows_and_no_way_to_the_others(tmp_path):
    stored_view = StoredView(*view_of(tmp_path, data()))
    assert set(stored_view.named_files()) == {"0/a.png", "0/c.png"}
    view = stored_view.take()
    frames = view["rows"].streams["frame"]
    assert (view.units, view["rows"]["x"].tolist(), frames.rows.tolist()) == (("a", "c"), [1, 3], [0, 1])
    assert [frames.fetch(row)[0] for row in (0, 1)] == [10, 30]
    with pytest.raises(IndexError):
        frames.fetch(2)


def test_its_file_is_the_same_whatever_is_held(tmp_path):
    other = data(("z", "a", "y", "c"), (0.1, 1.0, 9.0, 3.0), (0, 10, 0, 30))
    ours, theirs = view_of(tmp_path / "ours", data()), view_of(tmp_path / "theirs", other)
    assert ours[0].read_bytes() == theirs[0].read_bytes()
    assert StoredView(ours[0], *theirs[1:]).take()["rows"]["x"].tolist() == [1, 3]


@pytest.mark.parametrize(
    "other", [data(values=(1.0, 2.0, 4.0)), data(frames=(11, 20, 30)), data(("a", "c", "b"))]
)
def test_data_that_no_longer_give_the_view_are_refused(tmp_path, other):
    files = view_of(tmp_path, data())
    write_dataset(files[2], other)
    with pytest.raises(ChangedError, match="admitted data have changed"):
        StoredView(*files).take()


def test_all_that_a_job_can_see_counts_in_the_digest():
    files = data()["rows"].files["file"]
    variants = [
        data(),
        data(units=("a", "b", "d"), files={"file": files}),
        data(unit=np.array([1, 0, 2])),
        data(arrays={"y": np.array([1.0, 2, 3])}),
        data(arrays={"x": np.array([1.0, 2, 3]).view(np.int64)}),
        data(arrays={"x": np.array([[1.0], [2], [3]])}),
        data(arrays={"x": np.array(["a", "bc", ""], dtype=object)}),
        data(arrays={"x": np.array(["ab", "c", ""], dtype=object)}),
        data(files={"file": replace(files, digests=files.digests[::-1])}),
        data(streams={}),
        replace(data(), shared={"k": np.array(1)}),
    ]
    assert len(set(map(content_digest, variants))) == len(variants)


@given(arrays(np.int8, (12, 3), elements=st.integers(0, 1)))
def test_repeated_items_are_those_that_a_dictionary_finds(cells):
    columns = {
        "number": cells[:, 0] * -1.0,
        "pair": cells[:, 1:],
        "word": cells[:, 2].astype(str).astype(object),
    }
    dataset = Dataset(
        tuple("abcdefghijkl"), {"rows": Block(np.arange(12), columns)}, "rows", distinct_items=True
    )
    first = {}
    pairs = [(row, first.setdefault(tuple(values), row)) for row, values in enumerate(cells.tolist())]
    later, earlier, _ = repeated_items(dataset)
    assert list(zip(later, earlier, strict=True)) == [pair for pair in pairs if pair[0] != pair[1]]
