# One study, from admission to a sealed bundle. docs/background/architecture.md describes the flow.


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/evaluation.smk"
include: "workflow/rules/sealing.smk"


rule all:
    default_target: True
    input:
        study.targets,
