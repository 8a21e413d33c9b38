# Next-best-view planning: a scorer learns from random chains of depth views, and picks views in rooms that it never saw.
name: nbv
kind: horizon
source:
  generator: rooms
  scenes: 24
  chains: 40            # logged in each room
  steps: 4
  seed: 0               # picks the rooms
split: {folds: 4, by: scene, seed: 0}
options:
  horizon: 4
  weight_decay: 0.3
  feasibility: 0.001    # the weights of the two side tasks
  ranking: 0.01
arms:
  main: {decoder: regression}
  coral: {decoder: coral}
compare:
  endpoint: regret
  contrasts:
    - {arm: main, against: constant}
    - {arm: main, against: random}
    - {arm: main, against: coverage}
    - {arm: main, against: coverage, metric: improvement}
  checks:
    certificate: {atol: 0.02, rtol: 0.1, rows: 20}
