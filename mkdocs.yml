# Zensical builds the manual from this file: make docs.
site_name: foldseal
theme:
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - tutorial.md
  - glossary.md
  - How to:
      - how-to/python.md
      - how-to/paper.md
      - how-to/review.md
      - how-to/estimators.md
      - how-to/torch-project.md
      - how-to/tuning.md
      - how-to/training.md
      - how-to/failures.md
      - how-to/gpus.md
      - how-to/clusters.md
      - how-to/slurm.md
      - how-to/htcondor.md
      - how-to/examples.md
      - how-to/rollouts.md
      - how-to/own-scorer.md
      - how-to/own-encoder.md
      - how-to/off-policy.md
      - how-to/games.md
      - how-to/flows.md
      - how-to/own-kind.md
  - Kinds of study:
      - kinds/table.md
      - kinds/table-models.md
      - kinds/horizon.md
      - kinds/next-best-view.md
      - kinds/frozenlake.md
      - kinds/safety.md
      - kinds/causal.md
      - kinds/stars.md
      - kinds/scenes.md
  - Reference:
      - reference/study-file.md
      - reference/comparing.md
      - reference/commands.md
      - reference/api.md
      - reference/report.md
      - reference/fence.md
      - reference/privacy.md
      - reference/receipts-and-bundles.md
      - reference/reachability.md
  - Background:
      - background/intervals.md
      - background/architecture.md
      - background/performance.md
