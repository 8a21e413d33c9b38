"""What a bundle gives away, in words."""

from collections import Counter
from pathlib import Path

from foldseal.errors import listing
from foldseal.files import read_json
from foldseal.format.bag import PAYLOAD
from foldseal.format.private_files import TOTALS
from foldseal.format.receipts import ANSWERS, SOURCE, USER_CODE, Receipt


def disclosures(bundle: Path) -> list[str]:
    root = bundle / PAYLOAD
    source = [path.name for path in (root / SOURCE).glob("*")]
    code = sorted(str(path.relative_to(root / USER_CODE)) for path in (root / USER_CODE).rglob("*.*"))
    models = len(list(root.glob("fits/**/model.safetensors")))
    weights = (
        f"the weights of {models} model{'s' * (models > 1)}, with the statistics and vocabularies in them"
    )
    return [
        *([f"the source data itself: {listing(source)}"] if source else []),
        "the study's settings, and the versions of its libraries",
        *(
            ["its figures, and totals over ten or more unnamed items"]
            if (root / TOTALS).exists()
            else _of_items(root)
        ),
        *([weights, "the learning curves"] if models else []),
        *([f"your own code: {listing(code)}"] if code else []),
    ]


def withholdings(bundle: Path) -> list[str]:
    """Nothing, unless it is private."""
    if not (totals := bundle / PAYLOAD / TOTALS).exists():
        return []
    reasons = Counter(read_json(totals)["withheld_fits"].values())
    return [
        "the ids of the units, each item's scores, and any picture of the data (publish.items seals them)",
        *(f"{count} fit(s), since {reason} (publish.models seals them)" for reason, count in reasons.items()),
    ]


def _of_items(root: Path) -> list[str]:
    tables = sorted({path.stem for path in root.glob("fits/*/*/*/*.parquet") if path.name != ANSWERS})
    declared = Receipt.read(root / "summarize.receipt.json").settings["tables"]
    borrowed = any(
        "donor_folds" in Receipt.read(path).inputs for path in root.glob("fits/**/train.receipt.json")
    )
    split = Receipt.read(root / "dataset/split.receipt.json").settings
    pictures = Receipt.read(root / "report.receipt.json").settings.get("pictures", ())
    return [
        "the id of each unit, and its number of items",
        f"for each held item, its rows in the tables {listing(tables, most=len(tables))}",
        *(table["reveals"] for table in declared if table["reveals"] and table["name"] in tables),
        *(["the id of each unit that the donors of its warm starts saw"] if borrowed else []),
        *(["the component that its links put each unit in"] if split["links"] else []),
        *(["the report's pictures"] if pictures else []),
        *(each["reveals"] for each in pictures if each.get("reveals")),
    ]
