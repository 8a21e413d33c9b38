"""python -m tests.lint_workflow: Snakemake's linter. It fails on any finding but the one waived here.

Snakemake wants a conda environment or a container for each rule, and has no switch for that. A job must run
in the environment that planned it, since its key names the versions of the libraries there.
"""

import io
import json
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path

from snakemake.api import SnakemakeApi
from snakemake.settings.types import ResourceSettings

WAIVED = "Specify a conda environment or container for each rule."

# Through the API, since `snakemake --lint json` prints text all the same.
with chdir(Path(__file__).parents[1]), SnakemakeApi() as api, redirect_stdout(io.StringIO()) as printed:
    api.workflow(ResourceSettings(), snakefile=Path("Snakefile")).lint(json=True)
report = json.loads(printed.getvalue())

findings = [
    (item["for"], lint) for item in (*report["snakefiles"], *report["rules"]) for lint in item["lints"]
]
remaining = [
    f"{place}: {lint['title']}\n{lint['body']}" for place, lint in findings if lint["title"] != WAIVED
]
if remaining:
    sys.exit("\n\n".join(remaining))
print(f'Snakemake has no finding but "{WAIVED}", which is waived for {len(findings)} rules.')
