"""What rebuilds a table's model, beside its tensors."""

from collections.abc import Mapping, Sequence
from typing import Required, TypedDict

from foldseal.data.dataset import Dataset
from foldseal.errors import InputError, listing
from foldseal.format.spelling import spelling
from foldseal.studies.table.columns import ALL, TEXTS, chosen_features, files_of
from foldseal.studies.table.encoding import Encoding
from foldseal.studies.table.lessons import Lessons
from foldseal.studies.table.settings import Options

VERSION = 2
"""Of a model's `config`. Those in bundles of formats 1 to 3 name none: they are plain and unbounded."""


class Config(TypedDict, total=False):
    """It has `hidden`, or `model` and `model_options`, or `estimator`."""

    version: int
    features: Required[Sequence[str]]
    categories: Mapping[str, list[str]]
    gaps: Sequence[str]
    cycles: Mapping[str, list[str]]
    """Those four are the fields of its `Encoding`. An empty one is left out."""
    files: Sequence[str]
    """The further features that are files."""
    texts: Sequence[str]
    """Those of the `features` that are read as they are written."""
    classes: list[str]
    """Absent from a regression."""
    hidden: list[int]
    model: str
    model_options: dict[str, object]
    inputs: int
    batch_size: int
    """With a `dataset`: how many values that gave for its first row, and the rows to predict at once."""
    pretrained: Mapping[str, str]
    """The digests of the parameters that the model's constructor gives. Frozen ones are not saved."""
    estimator: str
    raw_columns: bool
    levels: Mapping[str, list[str]]
    """The categories that every frame of raw columns has, so that a word has one code in all of them."""
    column_types: Mapping[str, str]
    class_type: str
    """Of the raw columns and of the classes, where the study gives an estimator any."""


def configure(training: Dataset, lessons: Lessons, options: Options) -> Config:
    """All but the model.

    Raises:
        InputError: A feature is a file, and the arm has no way to read it.
    """
    chosen = chosen_features(options["features"], list(training.shared.get(ALL, ())))
    files = [name for name in chosen if files_of(lessons.training, name) is not None]
    if files and not (options["dataset"] or options["raw_columns"]):
        raise InputError(
            f"The feature {listing(files)} names files, which only an arm with a dataset or with raw_columns "
            "can read. Leave it out of this arm's features."
        )
    features = [name for name in chosen if name not in files]
    # A dataset is given the words themselves, so its model needs no vocabulary that could give them away.
    encoding = Encoding.fit(
        lessons.training, features, 0 if options["dataset"] else options["most_categories"]
    )
    config = Config(features=features, version=VERSION)
    if encoding.categories:
        config["categories"] = encoding.categories
    if encoding.gaps:
        config["gaps"] = encoding.gaps
    if encoding.cycles:
        config["cycles"] = encoding.cycles
    if files:
        config["files"] = files
    declared = set(map(spelling, training.shared.get(TEXTS, ())))
    if texts := [name for name in features if spelling(name) in declared]:
        config["texts"] = texts
    if lessons.classes:
        config["classes"] = lessons.classes
    return config


def encoding_of(config: Config) -> Encoding:
    return Encoding(
        config["features"], config.get("categories", {}), config.get("gaps", ()), config.get("cycles", {})
    )
