rule gate:
    """A short fit that must pass before the real ones may start."""
    input:
        study.reads("gate", "view", "out_of_fold"),
    output:
        study.outputs("gate"),
    log:
        study.log("gate"),
    localrule: study.is_local("gate")
    threads: study.cores("gate")
    resources:
        mem_mb=study.mem_mb("gate"),
    shell:
        study.command("gate")


rule train:
    """Fit from the training view alone."""
    input:
        study.reads(
            "train", "view", "out_of_fold", "earlier", "donor", "donor_history", "donor_folds", "folds"
        ),
    output:
        study.outputs("train"),
    log:
        study.log("train"),
    localrule: study.is_local("train")
    threads: study.cores("train")
    resources:
        mem_mb=study.mem_mb("train"),
    shell:
        study.command("train")


rule snapshot:
    """Export the selected state for inference."""
    input:
        study.reads("snapshot", "state"),
    output:
        study.outputs("snapshot"),
    log:
        study.log("snapshot"),
    localrule: study.is_local("snapshot")
    shell:
        study.command("snapshot")


rule predict:
    """Predict the rows that an inner fit held out, for the fit that needs them."""
    input:
        study.reads("predict", "model", "view", "folds"),
    output:
        study.outputs("predict"),
    log:
        study.log("predict"),
    localrule: study.is_local("predict")
    shell:
        study.command("predict")
