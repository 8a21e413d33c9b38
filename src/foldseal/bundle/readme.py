"""The note at the top of a bundle, for whoever opens it without knowing foldseal."""

from foldseal.format.study import Settings

_README = """\
{name}: a sealed foldseal study

This folder holds the held-out results of a machine-learning study, with the evidence for them.

To read them, open data/report.html in a browser. The figures are also in data/summary.json, the
settings in data/study.json, and any code of the authors' own in data/code/.

To check them, first take the bundle's digest from the paper or from its authors. It has 64
hexadecimal digits. Then, in a clone of foldseal, with Python 3.11 or later:

    pip install --no-compile --no-deps --requirement reviewer.txt
    foldseal verify BUNDLE --sha256 DIGEST

BUNDLE is this folder, or the zip file that it came in. The command hashes every file, follows the
receipts from the data to the results, and recomputes the figures. It needs neither the data nor
torch, and it runs nothing that is in the bundle.

{privacy}

Without foldseal, `sha256sum tagmanifest-sha256.txt` prints the digest, and
`sha256sum --check --quiet tagmanifest-sha256.txt manifest-sha256.txt` checks the files against it.
The folder is a BagIt bag (RFC 8493). Add no file to it and change none, or it will not verify.
"""

_PRIVATE = """\
This bundle is private. It holds totals over ten or more items in place of the items' own scores,
and `verify` names any figure that those cannot give."""

_PUBLIC = "This bundle holds each held-out item's scores, so `verify` recomputes every figure."


def readme(study: Settings) -> str:
    return _README.format(name=study.name, privacy=_PRIVATE if study.is_private else _PUBLIC)
