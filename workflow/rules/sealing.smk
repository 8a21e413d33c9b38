rule summarize:
    """Reduce the tables to estimates with intervals."""
    input:
        study.reads("summarize", "tables", "answers", "cohort", "proof", "history"),
    output:
        study.outputs("summarize"),
    log:
        study.log("summarize"),
    localrule: study.is_local("summarize")
    shell:
        study.command("summarize")


rule report:
    """Write the page."""
    input:
        study.reads(
            "report",
            "summary",
            "public summary",
            "totals",
            "admission",
            "proof",
            "history",
            "tuning",
            "dataset",
            "tables",
        ),
    output:
        study.outputs("report"),
    log:
        study.log("report"),
    localrule: study.is_local("report")
    shell:
        study.command("report")


rule seal:
    """Publish the bundle. It is no declared output, since Snakemake deletes those."""
    input:
        study.reads("seal", "receipts", "sealed outputs", "code", "lock", "source"),
    output:
        study.outputs("seal"),
    log:
        study.log("seal"),
    localrule: study.is_local("seal")
    shell:
        study.command("seal")
