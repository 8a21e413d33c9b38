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
        gpu=study.gpus("gate"),
    shell:
        study.command("gate")


rule nest:
    """Cut a training view into inner folds, for tuning."""
    input:
        study.reads("nest", "dataset", "folds"),
    output:
        study.outputs("nest"),
    log:
        study.log("nest"),
    localrule: study.is_local("nest")
    shell:
        study.command("nest")


rule trial:
    """Train one setting without one inner fold, and score it on that."""
    input:
        study.reads("trial", "view", "inner_folds"),
    output:
        study.outputs("trial"),
    log:
        study.log("trial"),
    localrule: study.is_local("trial")
    threads: study.cores("trial")
    resources:
        mem_mb=study.mem_mb("trial"),
        gpu=study.gpus("trial"),
    shell:
        study.command("trial")


rule choose:
    """Choose the setting that did best within the view."""
    input:
        study.reads("choose", "trial"),
    output:
        study.outputs("choose"),
    log:
        study.log("choose"),
    localrule: study.is_local("choose")
    shell:
        study.command("choose")


rule train:
    """Fit from the training view alone."""
    input:
        study.reads(
            "train",
            "view",
            "choice",
            "out_of_fold",
            "earlier",
            "donor",
            "donor_history",
            "donor_folds",
            "folds",
        ),
    output:
        study.outputs("train"),
    log:
        study.log("train"),
    localrule: study.is_local("train")
    threads: study.cores("train")
    resources:
        mem_mb=study.mem_mb("train"),
        gpu=study.gpus("train"),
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


rule refit:
    """Fit again on half of a view's units, for the intervals of the answers."""
    input:
        study.reads("refit", "view", "choice", "out_of_fold"),
    output:
        study.outputs("refit"),
    log:
        study.log("refit"),
    localrule: study.is_local("refit")
    threads: study.cores("refit")
    resources:
        mem_mb=study.mem_mb("refit"),
        gpu=study.gpus("refit"),
    shell:
        study.command("refit")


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
