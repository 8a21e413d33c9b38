rule gate:
    """A short fit that must pass before the real ones may start."""
    input:
        study.inputs("gate"),
    output:
        f"{RESULTS}/{{gate}}/gate.json",
        f"{RESULTS}/{{gate}}/gate.public.json",
        f"{RESULTS}/{{gate}}/gate.receipt.json",
    log:
        f"{LOGS}/{{gate}}/gate.log",
    localrule: study.is_local("gate")
    threads: study.cores("gate")
    resources:
        mem_mb=study.mem_mb("gate"),
    shell:
        study.command("{wildcards.gate}/gate")


rule train:
    """Fit from the training view alone."""
    input:
        study.inputs("train"),
    output:
        f"{RESULTS}/{{fit}}/state.safetensors",
        f"{RESULTS}/{{fit}}/history.json",
        f"{RESULTS}/{{fit}}/history.public.json",
        f"{RESULTS}/{{fit}}/train.receipt.json",
    log:
        f"{LOGS}/{{fit}}/train.log",
    localrule: study.is_local("train")
    threads: study.cores("train")
    resources:
        mem_mb=study.mem_mb("train"),
    shell:
        study.command("{wildcards.fit}/train")


rule snapshot:
    """Export the selected state for inference."""
    input:
        study.inputs("snapshot"),
    output:
        f"{RESULTS}/{{fit}}/model.safetensors",
        f"{RESULTS}/{{fit}}/snapshot.receipt.json",
    log:
        f"{LOGS}/{{fit}}/snapshot.log",
    localrule: study.is_local("snapshot")
    shell:
        study.command("{wildcards.fit}/snapshot")


rule predict:
    """Predict the rows that an inner fit held out, for the fit that needs them."""
    input:
        study.inputs("predict"),
    output:
        f"{RESULTS}/{{fit}}/out_of_fold.parquet",
        f"{RESULTS}/{{fit}}/predict.receipt.json",
    log:
        f"{LOGS}/{{fit}}/predict.log",
    localrule: study.is_local("predict")
    shell:
        study.command("{wildcards.fit}/predict")
