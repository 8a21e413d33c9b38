rule admit:
    """Read the source, or refuse it with the cause."""
    input:
        study.inputs("admit"),
    output:
        f"{RESULTS}/dataset/dataset.h5",
        f"{RESULTS}/dataset/admission.json",
        f"{RESULTS}/dataset/admit.receipt.json",
    log:
        f"{LOGS}/dataset/admit.log",
    localrule: study.is_local("admit")
    shell:
        study.command("dataset/admit")


rule split:
    """Assign whole units to folds, and freeze the cohort."""
    input:
        study.inputs("split"),
    output:
        f"{RESULTS}/dataset/folds.parquet",
        f"{RESULTS}/dataset/cohort.parquet",
        f"{RESULTS}/dataset/split.receipt.json",
    log:
        f"{LOGS}/dataset/split.log",
    localrule: study.is_local("split")
    shell:
        study.command("dataset/split")


rule mask:
    """Write a training view."""
    input:
        study.inputs("mask"),
    output:
        f"{RESULTS}/{{view}}/training.h5",
        f"{RESULTS}/{{view}}/mask.receipt.json",
    log:
        f"{LOGS}/{{view}}/mask.log",
    localrule: study.is_local("mask")
    shell:
        study.command("{wildcards.view}/mask")


rule prove:
    """Poison the held values, mask again, and require the same bytes."""
    input:
        study.inputs("prove"),
    output:
        f"{RESULTS}/{{view}}/proof.json",
        f"{RESULTS}/{{view}}/prove.receipt.json",
    log:
        f"{LOGS}/{{view}}/prove.log",
    localrule: study.is_local("prove")
    shell:
        study.command("{wildcards.view}/prove")
