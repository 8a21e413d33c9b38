rule score:
    """Score each held item."""
    input:
        study.reads("score", "model", "view", "dataset", "cohort", "lock"),
    output:
        study.outputs("score"),
    log:
        study.log("score"),
    localrule: study.is_local("score")
    resources:
        gpu=study.gpus("score"),
    shell:
        study.command("score")


rule reach:
    """Bound a policy's reachability on the exact graph."""
    input:
        study.reads("reach", "model", "view", "dataset", "cohort", "lock"),
    output:
        study.outputs("reach"),
    log:
        study.log("reach"),
    localrule: study.is_local("reach")
    resources:
        gpu=study.gpus("reach"),
    shell:
        study.command("reach")


rule rollout:
    """Play independent live episodes."""
    input:
        study.reads("rollout", "model", "view", "dataset", "cohort", "lock"),
    output:
        study.outputs("rollout"),
    log:
        study.log("rollout"),
    localrule: study.is_local("rollout")
    resources:
        gpu=study.gpus("rollout"),
    shell:
        study.command("rollout")


rule probe:
    """Check on the held items what the answers rest on."""
    input:
        study.reads("probe", "model", "view", "dataset", "cohort", "lock"),
    output:
        study.outputs("probe"),
    log:
        study.log("probe"),
    localrule: study.is_local("probe")
    resources:
        gpu=study.gpus("probe"),
    shell:
        study.command("probe")


rule trace:
    """Score the periodic snapshots, for a held-out learning curve."""
    input:
        study.reads("trace", "state", "dataset", "cohort"),
    output:
        study.outputs("trace"),
    log:
        study.log("trace"),
    localrule: study.is_local("trace")
    resources:
        gpu=study.gpus("trace"),
    shell:
        study.command("trace")


rule recall:
    """Score a model on the units that it was trained on, as a description."""
    input:
        study.reads("recall", "model", "dataset", "cohort"),
    output:
        study.outputs("recall"),
    log:
        study.log("recall"),
    localrule: study.is_local("recall")
    resources:
        gpu=study.gpus("recall"),
    shell:
        study.command("recall")


rule answer:
    """Put the study's questions to a model."""
    input:
        study.reads("answer", "model", "view"),
    output:
        study.outputs("answer"),
    log:
        study.log("answer"),
    localrule: study.is_local("answer")
    resources:
        gpu=study.gpus("answer"),
    shell:
        study.command("answer")


rule validate:
    """Score the frozen model on the declared validation units."""
    input:
        study.reads("validate", "model", "dataset", "cohort"),
    output:
        study.outputs("validate"),
    log:
        study.log("validate"),
    localrule: study.is_local("validate")
    resources:
        gpu=study.gpus("validate"),
    shell:
        study.command("validate")
