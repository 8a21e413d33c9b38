"""What a bundle gives away, in words."""

from pathlib import Path

from foldseal.bundle.bag import PAYLOAD
from foldseal.errors import listing
from foldseal.provenance.receipts import ANSWERS, SOURCE, USER_CODE, Receipt


def disclosures(bundle: Path) -> list[str]:
    root = bundle / PAYLOAD
    source = [path.name for path in (root / SOURCE).glob("*")]
    code = sorted(str(path.relative_to(root / USER_CODE)) for path in (root / USER_CODE).rglob("*.*"))
    tables = sorted({path.stem for path in root.glob("fits/*/*/*/*.parquet") if path.name != ANSWERS})
    models = len(list(root.glob("fits/**/model.safetensors")))
    declared = Receipt.read(root / "summarize.receipt.json").settings["tables"]
    borrowed = any(
        "donor_folds" in Receipt.read(path).inputs for path in root.glob("fits/**/train.receipt.json")
    )
    split = Receipt.read(root / "dataset/split.receipt.json").settings
    pictures = Receipt.read(root / "report.receipt.json").settings.get("pictures", ())
    return [
        *([f"the source data itself: {listing(source)}"] if source else []),
        "every setting of the study, and the versions of its libraries",
        "the id of each unit, and its number of items",
        f"for each held item, its rows in the tables {listing(tables, most=len(tables))}",
        *(table["reveals"] for table in declared if table["reveals"] and table["name"] in tables),
        f"the weights of {models} model{'s' * (models > 1)}, with the statistics and vocabularies in them",
        *(["the id of each unit that the donors of its warm starts saw"] if borrowed else []),
        *(["the component that its links put each unit in"] if split["links"] else []),
        "the learning curves and the report's pictures",
        *(each["reveals"] for each in pictures if each.get("reveals")),
        *([f"your own code: {listing(code)}"] if code else []),
    ]
