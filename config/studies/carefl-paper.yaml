# CAREFL under the protocol of Sick and Dürr (2025), with their networks and their plateau rule.
# The one fit trains on 2,500 rows, and watches as many others.
name: carefl-paper
kind: causal
source: {generator: carefl, rows: 6250, seed: 0}
split: {test: 0.2}
resample: {refits: 0}     # each would take as long as the fit; remove this line for intervals
options:
  dag:
    x1: {parameters: 31}
    x2: {parameters: 31}
    x3: &free {parameters: 31, intercept: {parents: [x1, x2], hidden: [10, 100]}}
    x4: *free
  init: glorot
  activation: tanh
  inputs: minmax
  validation: 0.5
  epochs: 7000
  batch_size: 2500
  learning_rate: 0.001
  rate_schedule:
    use: "torch.optim.lr_scheduler:ReduceLROnPlateau"
    with: {patience: 49, threshold: 0, threshold_mode: abs, factor: 0.1, min_lr: 1.0e-7}
evaluate:
  draws: 1      # without an ordinal node, a counterfactual has no randomness
  queries:
    x3_had_x2_been:
      mean: x3
      given: &row {x1: 2, x2: 1.5, x3: 5.09, x4: -0.5}
      do: {x2: {from: -2, to: 2, points: 41}}
    x4_had_x1_been:
      mean: x4
      given: *row
      do: {x1: {from: -2, to: 2, points: 41}}
