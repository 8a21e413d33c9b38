# VACA under the protocol of Sick and Dürr (2025), with their networks and their plateau rule.
# The one fit trains on 2,500 rows, and watches as many others.
name: vaca-paper
kind: causal
source: {generator: vaca, rows: 6250, seed: 0}
split: {test: 0.2}
resample: {refits: 0}     # each would take as long as the fit; remove this line for intervals
options:
  dag:
    x1: {parameters: 31}
    x2: {parameters: 31, intercept: {parents: x1, hidden: [10, 100]}}
    x3: {parameters: 31, intercept: {parents: [x1, x2], hidden: [10, 100]}}
  init: glorot
  activation: tanh
  inputs: minmax
  validation: 0.5
  epochs: 10000
  batch_size: 2500
  learning_rate: 0.001
  rate_schedule:
    use: "torch.optim.lr_scheduler:ReduceLROnPlateau"
    with: {patience: 49, threshold: 0, threshold_mode: abs, factor: 0.1, min_lr: 1.0e-7}
evaluate:
  queries:
    mean_of_x3: {mean: x3, do: {x2: [-3, -2, -1, 0]}}
