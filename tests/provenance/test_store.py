import hashlib
import json
import time
from dataclasses import replace

import pytest

from foldseal import digests
from foldseal.errors import IntegrityError
from foldseal.format.code import Code
from foldseal.format.job_id import JobId
from foldseal.format.receipts import Artifact, Receipt
from foldseal.provenance.memo import Memo
from foldseal.provenance.store import LARGE_BYTES, Store
from tests.project import edit_in_disguise, flip_byte

CODE = Code({}, {}, {}, "3")
VIEW = Artifact("views/fold-0/training.h5", hashlib.sha256(b"view").hexdigest())
RECEIPT = Receipt(
    JobId("mask", "fold-0"), {"fold": 0}, CODE, {"dataset": Artifact("data", "0" * 64)}, (VIEW,)
)


def test_a_key_holds_contents_and_no_names():
    moved = replace(RECEIPT, job_id=JobId("mask", "other"), inputs={"dataset": Artifact("moved", "0" * 64)})
    assert moved.key == RECEIPT.key
    changes = [
        {"job_id": JobId("prove", "fold-0")},
        {"settings": {"fold": 1}},
        {"code": Code({}, {}, {}, "4")},
        {"inputs": {"dataset": Artifact("data", "1" * 64)}},
    ]
    assert RECEIPT.key not in {replace(RECEIPT, **change).key for change in changes}


def test_receipts_are_validated_when_written_and_typed_when_read(tmp_path):
    path = tmp_path / "mask.receipt.json"
    with pytest.raises(IntegrityError, match=r"subject\.0\.digest\.sha256"):
        replace(RECEIPT, outputs=(Artifact("x", "short"),)).write(path)
    assert not path.exists()
    RECEIPT.write(path)
    assert Receipt.read(path) == RECEIPT
    path.write_text(path.read_text().replace('"fold": 0', '"fold": 1'))
    with pytest.raises(IntegrityError, match="its key is not"):
        Receipt.read(path)
    path.write_text(json.dumps({"subject": []}))
    with pytest.raises(IntegrityError, match="is malformed"):
        Receipt.read(path)


@pytest.mark.parametrize("damaged", ["objects", "actions"])
def test_the_store_restores_only_what_is_intact(tmp_path, damaged):
    store, out = Store(tmp_path / "store"), tmp_path / "out"
    out.mkdir()
    (tmp_path / "training.h5").write_bytes(b"view")
    assert store.restore(RECEIPT.key, out) is None
    store.save(RECEIPT, tmp_path)
    flip_byte(tmp_path / "training.h5")  # which a hard link would pass on
    assert store.restore(RECEIPT.key, out) == {"training.h5": VIEW.sha256}
    assert (out / "training.h5").read_bytes() == b"view"
    next(store.root.glob(f"{damaged}/*/*")).write_bytes(b"vie")
    assert store.restore(RECEIPT.key, out) is None


def test_a_large_file_lies_on_disk_once_and_its_damage_is_noticed(tmp_path):
    content = b"x" * LARGE_BYTES
    receipt = replace(RECEIPT, outputs=(VIEW._replace(sha256=hashlib.sha256(content).hexdigest()),))
    store = Store(tmp_path / "store")
    first, second, third = (tmp_path / name / "training.h5" for name in ("first", "second", "third"))
    for file in (first, second, third):
        file.parent.mkdir()
    first.write_bytes(content)
    store.save(receipt, first.parent)
    (kept,) = store.root.glob("objects/*/*")
    assert kept.samefile(first)

    assert store.restore(receipt.key, second.parent)
    assert not kept.samefile(second)
    first.unlink()
    assert store.restore(receipt.key, third.parent)
    assert kept.samefile(third)

    flip_byte(third)
    assert store.restore(receipt.key, first.parent) is None
    assert not first.exists()


def test_a_worker_shares_the_digest_that_took_long(tmp_path, monkeypatch):
    monkeypatch.setattr(Memo, "SETTLED_SECONDS", 0)
    monkeypatch.setattr(Memo, "SLOW_BYTES", 200_000)
    for name, size in (("first", 200_000), ("quick", 100_000), ("second", 300_000)):
        (tmp_path / name).write_bytes(b"a" * size)
        memo = Memo(tmp_path / "memo.json")
        memo.of_file(tmp_path / name)
        memo.share()
    digests = {hashlib.sha256(b"a" * size).hexdigest() for size in (200_000, 300_000)}
    assert set(json.loads((tmp_path / "memo.json").read_text()).values()) == digests


def test_the_memo_spares_a_reading_and_still_sees_a_disguised_edit(tmp_path, monkeypatch):
    source, path = tmp_path / "source", tmp_path / "memo.json"
    source.write_bytes(b"a" * 100_000)
    fresh = Memo(path)
    digest = fresh.of_file(source)
    fresh.save()
    assert not path.exists()  # the file is too new to be trusted

    monkeypatch.setattr(Memo, "SETTLED_SECONDS", 0.02)
    time.sleep(0.05)
    fresh.of_file(source)
    fresh.save()
    with monkeypatch.context() as patch:
        patch.delattr(digests, "of_file")
        assert Memo(path).of_file(source) == digest
    edit_in_disguise(source, b"a", b"b")
    time.sleep(0.05)
    assert Memo(path).of_file(source) == hashlib.sha256(source.read_bytes()).hexdigest()
