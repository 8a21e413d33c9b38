"""A forger's tools. They follow the documented format and use none of foldseal's code."""

import hashlib
import json

import pyarrow.parquet as pq


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def edit_table(path, change):
    pq.write_table(change(pq.read_table(path)), path)


def rebind_tags(bundle):
    names = ("bag-info.txt", "bagit.txt", "manifest-sha256.txt")
    names = ("README.txt", *names) if (bundle / "README.txt").exists() else names
    (bundle / "tagmanifest-sha256.txt").write_text("".join(f"{sha256(bundle / n)}  {n}\n" for n in names))
    return sha256(bundle / "tagmanifest-sha256.txt")


def rebind_bag(bundle):
    files = sorted(path for path in (bundle / "data").rglob("*") if path.is_file())
    lines = [f"{sha256(path)}  {path.relative_to(bundle)}\n" for path in files]
    (bundle / "manifest-sha256.txt").write_text("".join(lines))
    oxum = f"{sum(path.stat().st_size for path in files)}.{len(files)}"
    version = (bundle / "bag-info.txt").read_text().splitlines()[0]
    (bundle / "bag-info.txt").write_text(f"{version}\nPayload-Oxum: {oxum}\n")
    return rebind_tags(bundle)


def rebind_all(bundle):
    """Make every digest and key in every receipt, and then the bag, agree with the files as they now are."""

    def place(name):
        """A private bundle has `X.public.json` as `X.json`. Its items, if at hand, lie beside it."""
        if not (bundle / "data/totals.json").exists():
            return bundle / "data" / name
        if ".public." in name:
            return bundle / "data" / name.replace(".public.", ".")
        has_twin = name.endswith(("history.json", "gate.json", "summary.json", "report.html"))
        is_withheld = has_twin or not (bundle / "data" / name).exists()
        return (bundle.with_name("items") if is_withheld else bundle / "data") / name

    def rebind(statement):
        predicate = statement["predicate"]
        for artifact in [*statement["subject"], *predicate["inputs"].values()]:
            if (path := place(artifact["name"])).is_file():
                artifact["digest"]["sha256"] = sha256(path)
        keyed = {name: predicate[name] for name in ("stage", "settings", "code")}
        keyed["inputs"] = {role: each["digest"]["sha256"] for role, each in predicate["inputs"].items()}
        text = json.dumps(keyed, sort_keys=True, separators=(",", ":"))
        predicate["key"] = hashlib.sha256(text.encode()).hexdigest()

    for receipt in bundle.rglob("*.receipt.json"):
        edit_json(receipt, rebind)
    return rebind_bag(bundle)
