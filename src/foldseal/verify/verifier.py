"""Check a bundle against a digest kept elsewhere. This imports no torch and runs nothing in the bundle."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from foldseal import digests
from foldseal.errors import InputError
from foldseal.format import bag
from foldseal.format.archive import BundleFolder
from foldseal.verify.verified import Verified

_THREADS = 8
"""Even on two cores: the system then balances files of any sizes between them."""


def verify(bundle: Path, sha256: str, items: Path | None = None) -> Verified:
    """Raise `IntegrityError`, naming the file, unless `bundle` has that digest and agrees with itself.

    `bundle` is a folder or a zip file. `items` is the folder of what a private bundle withholds, which must
    then agree with it too.
    """
    if not re.fullmatch(r"[0-9a-f]{64}", sha256.strip().lower()):
        raise InputError(f'"{sha256}" is not a SHA-256 digest, which has 64 hexadecimal digits.')
    with BundleFolder(bundle).in_messages() as folder:
        return _verify(folder, sha256.strip().lower(), items)


def _verify(bundle: Path, sha256: str, items: Path | None) -> Verified:
    payload = bag.open_bag(bundle, sha256)
    parsed = {
        name: digest for name, digest in payload.items() if name.endswith((".json", ".parquet", ".html"))
    }
    files = {name.removeprefix(f"{bag.PAYLOAD}/"): digest for name, digest in payload.items()}

    # Models and sources are the bulk. They are hashed while NumPy and Arrow load and the rest is checked.
    with ThreadPoolExecutor(_THREADS) as pool:
        bulk = {name: digest for name, digest in payload.items() if name not in parsed}
        hashing = {bundle / name: pool.submit(digests.of_sealed_file, bundle / name) for name in bulk}
        try:
            bag.check_payload(bundle, parsed, digests.of_file)
            from foldseal.verify.consistency import check_consistency

            return check_consistency(bundle / bag.PAYLOAD, files, items)
        finally:  # a damaged file is the cause of whatever else went wrong
            bag.check_payload(bundle, bulk, lambda path: hashing[path].result())
