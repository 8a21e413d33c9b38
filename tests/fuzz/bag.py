"""python -m tests.fuzz.bag SECONDS

It needs atheris. Each digest is rebound, so that the parsers are reached.
"""

import hashlib
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

with atheris.instrument_imports(include=["foldseal"]):
    from foldseal import digests
    from foldseal.errors import FoldsealError
    from foldseal.format import bag

TAGS = (bag.DECLARATION, bag.INFO, bag.MANIFEST)


def try_one(root, content):
    *parts, extra = [*content.split(b"\0", 3), b"", b"", b""][:4]
    for name, part in zip(TAGS, parts, strict=True):
        (root / name).write_bytes(part)
    lines = b"".join(
        f"{hashlib.sha256(part).hexdigest()}  {name}\n".encode()
        for name, part in zip(TAGS, parts, strict=True)
    )
    (root / bag.TAG_MANIFEST).write_bytes(lines + extra)
    try:
        bag.check_payload(
            root, bag.open_bag(root, hashlib.sha256(lines + extra).hexdigest()), digests.of_file
        )
        bag.format_of(root)
    except FoldsealError:
        return


with TemporaryDirectory() as temporary:
    root, corpus = Path(temporary, "bag"), Path(temporary, "corpus")
    for name in ("data/a.json", "data/b/c.txt"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    bag.close_bag(root)
    corpus.mkdir()
    (corpus / "whole").write_bytes(b"\0".join((root / name).read_bytes() for name in TAGS))
    atheris.Setup(
        [sys.argv[0], str(corpus), f"-max_total_time={sys.argv[1]}"], lambda content: try_one(root, content)
    )
    atheris.Fuzz()
