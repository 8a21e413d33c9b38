rule admit:
    """Read the source, or refuse it with the cause."""
    input:
        study.reads("admit", "source"),
    output:
        study.outputs("admit"),
    log:
        study.log("admit"),
    localrule: study.is_local("admit")
    shell:
        study.command("admit")


rule split:
    """Assign whole units to folds, and freeze the cohort."""
    input:
        study.reads("split", "dataset"),
    output:
        study.outputs("split"),
    log:
        study.log("split"),
    localrule: study.is_local("split")
    shell:
        study.command("split")


rule mask:
    """Write a training view."""
    input:
        study.reads("mask", "dataset", "folds", "lock"),
    output:
        study.outputs("mask"),
    log:
        study.log("mask"),
    localrule: study.is_local("mask")
    shell:
        study.command("mask")


rule prove:
    """Poison the held values, mask again, and require the same bytes."""
    input:
        study.reads("prove", "dataset", "folds", "view"),
    output:
        study.outputs("prove"),
    log:
        study.log("prove"),
    localrule: study.is_local("prove")
    shell:
        study.command("prove")
