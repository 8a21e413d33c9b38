rule score:
    """Score each held item."""
    input:
        study.inputs("score"),
    output:
        study.tables(f"{RESULTS}/{{subject}}", "score"),
        f"{RESULTS}/{{subject}}/score.receipt.json",
    log:
        f"{LOGS}/{{subject}}/score.log",
    localrule: study.is_local("score")
    shell:
        study.command("{wildcards.subject}/score")


rule reach:
    """Bound a policy's reachability on the exact graph."""
    input:
        study.inputs("reach"),
    output:
        study.tables(f"{RESULTS}/{{subject}}", "reach"),
        f"{RESULTS}/{{subject}}/reach.receipt.json",
    log:
        f"{LOGS}/{{subject}}/reach.log",
    localrule: study.is_local("reach")
    shell:
        study.command("{wildcards.subject}/reach")


rule rollout:
    """Play independent live episodes."""
    input:
        study.inputs("rollout"),
    output:
        study.tables(f"{RESULTS}/{{subject}}", "rollout"),
        f"{RESULTS}/{{subject}}/rollout.receipt.json",
    log:
        f"{LOGS}/{{subject}}/rollout.log",
    localrule: study.is_local("rollout")
    shell:
        study.command("{wildcards.subject}/rollout")


rule trace:
    """Score the periodic snapshots, for a held-out learning curve."""
    input:
        study.inputs("trace"),
    output:
        f"{RESULTS}/{{fit}}/trace.parquet",
        f"{RESULTS}/{{fit}}/snapshots.safetensors",
        f"{RESULTS}/{{fit}}/trace.receipt.json",
    log:
        f"{LOGS}/{{fit}}/trace.log",
    localrule: study.is_local("trace")
    shell:
        study.command("{wildcards.fit}/trace")


rule recall:
    """Score a model on the units that it was trained on, as a description."""
    input:
        study.inputs("recall"),
    output:
        f"{RESULTS}/{{fit}}/recall.parquet",
        f"{RESULTS}/{{fit}}/recall.receipt.json",
    log:
        f"{LOGS}/{{fit}}/recall.log",
    localrule: study.is_local("recall")
    shell:
        study.command("{wildcards.fit}/recall")


rule answer:
    """Put the study's questions to a model."""
    input:
        study.inputs("answer"),
    output:
        f"{RESULTS}/{{subject}}/fit.answers.parquet",
        f"{RESULTS}/{{subject}}/answer.receipt.json",
    log:
        f"{LOGS}/{{subject}}/answer.log",
    localrule: study.is_local("answer")
    shell:
        study.command("{wildcards.subject}/answer")


rule validate:
    """Score the frozen model on the declared validation units."""
    input:
        study.inputs("validate"),
    output:
        f"{RESULTS}/{{fit}}/fit.validation.parquet",
        f"{RESULTS}/{{fit}}/validate.receipt.json",
    log:
        f"{LOGS}/{{fit}}/validate.log",
    localrule: study.is_local("validate")
    shell:
        study.command("{wildcards.fit}/validate")
