"""The features without foldseal's encoding, for the user's own dataset or pipeline."""

from collections.abc import Sequence
from pathlib import Path

from foldseal.data.dataset import Array, Block
from foldseal.studies.table.columns import column, files_of
from foldseal.studies.table.config import Config


def raw_columns(rows: Block, config: Config) -> dict[str, Array | Sequence[str] | Sequence[Path]]:
    """Numbers and dates as arrays of floats, words as lists of text, and files as lists of paths."""
    columns = {name: column(rows, name) for name in config["features"]}
    plain = {name: values.tolist() if values.dtype == object else values for name, values in columns.items()}
    return plain | {name: list(files_of(rows, name) or ()) for name in config.get("files", ())}
