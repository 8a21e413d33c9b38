rule summarize:
    """Reduce the tables to estimates with intervals."""
    input:
        study.inputs("summarize"),
    output:
        study.outputs("summarize"),
        f"{RESULTS}/summarize.receipt.json",
    log:
        f"{LOGS}/summarize.log",
    localrule: study.is_local("summarize")
    shell:
        study.command("summarize")


rule report:
    """Write the page."""
    input:
        study.inputs("report"),
    output:
        study.outputs("report"),
        f"{RESULTS}/report.receipt.json",
    log:
        f"{LOGS}/report.log",
    localrule: study.is_local("report")
    shell:
        study.command("report")


rule seal:
    """Publish the bundle. It is no declared output, since Snakemake deletes those."""
    input:
        study.inputs("seal"),
    output:
        study.outputs("seal"),
        f"{RESULTS}/seal.receipt.json",
    log:
        f"{LOGS}/seal.log",
    localrule: study.is_local("seal")
    shell:
        study.command("seal")
