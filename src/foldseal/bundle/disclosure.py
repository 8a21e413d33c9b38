"""What a bundle gives away, in words."""

from collections import Counter
from pathlib import Path

from msgspec import Struct

from foldseal.errors import listing
from foldseal.files import read_json
from foldseal.format import layout
from foldseal.format.bag import PAYLOAD
from foldseal.format.concealment import HOLDS_ITEMS
from foldseal.format.documents import read_document
from foldseal.format.job_id import JobId
from foldseal.format.job_settings import Picturing
from foldseal.format.options import common_options
from foldseal.format.receipts import SOURCE, USER_CODE, Receipt
from foldseal.format.study import Settings
from foldseal.statistics.analysis import Analysis


class _Withheld(Struct):
    withheld_fits: dict[str, str]


def sealed_study(bundle: Path) -> Settings:
    return Settings.parse(read_json(path := bundle / PAYLOAD / layout.STUDY), path)


def disclosures(bundle: Path, study: Settings) -> list[str]:
    root = bundle / PAYLOAD
    source = [path.name for path in (root / SOURCE).glob("*")]
    code = sorted(str(path.relative_to(root / USER_CODE)) for path in (root / USER_CODE).rglob("*.*"))
    models = len(list(root.glob(f"fits/**/{layout.MODEL}")))
    count = "1 model" if models == 1 else f"{models} models"
    weights = f"the weights of {count}, with the statistics and vocabularies in them"
    totals = ["its figures, and totals over ten or more unnamed items"]
    return [
        *([f"the source data itself: {listing(source)}"] if source else []),
        "the study's settings, and the versions of its libraries",
        *(totals if study.is_private else _of_items(root, study)),
        *([weights, "the learning curves"] if models else []),
        *([f"your own code: {listing(code)}"] if code else []),
    ]


def withholdings(bundle: Path, study: Settings) -> list[str]:
    withheld = []
    if study.is_private:
        reasons = Counter(read_document(bundle / PAYLOAD / layout.TOTALS, _Withheld).withheld_fits.values())
        withheld += [
            "the ids of the units, each item's scores, and any picture of the data "
            "(publish.items seals them)",
            *(f"{count} fit(s), since {why} (publish.models seals them)" for why, count in reasons.items()),
        ]
    if arms := study.publish.withheld:
        withheld.append(f"the models of {listing(arms)}, since {HOLDS_ITEMS} (publish.models seals them)")
    return withheld


def _of_items(root: Path, study: Settings) -> list[str]:
    analysis = Receipt.read(root / JobId("summarize").receipt).settings_as(Analysis)
    tables = [table for table in analysis.tables if (root / table.file).exists()]
    names = sorted(table.name for table in tables)
    starts = (common_options(options).warm_start for options in study.fit_options())
    is_borrowed = any(start and start.bundle for start in starts)
    pictures = Receipt.read(root / JobId("report").receipt).settings_as(Picturing).pictures
    return [
        "the id of each unit, and its number of items",
        f"for each held item, its rows in the tables {listing(names, most=len(names))}",
        *(table.reveals for table in tables if table.reveals),
        *(["the id of each unit that the donors of its warm starts saw"] if is_borrowed else []),
        *(["the component that its links put each unit in"] if study.compare.links else []),
        *(["the report's pictures"] if pictures else []),
        *(picture.reveals for picture in pictures if picture.reveals),
    ]
