# The system of Khemakhem, Monti, Leech and Hyvärinen (2021): what would one row have been, had x1 or x2 differed?
name: carefl
kind: causal
source: {generator: carefl, rows: 2500, seed: 0}
options: {activation: silu, epochs: 200}
arms:
  intercepts:     # the parents may change the noise too
    dag:
      x1: {}
      x2: {}
      x3: &free {transform: affine, intercept: {parents: [x1, x2], hidden: [32, 32], additive: true}}
      x4: *free
  shifts:         # the noise is additive, as it is in truth
    dag:
      x1: {}
      x2: {}
      x3: &additive {transform: affine, complex: [{parents: x1, hidden: [32, 32]}, {parents: x2, hidden: [32, 32]}]}
      x4: *additive
evaluate:
  draws: 1      # without an ordinal node, a counterfactual has no randomness
  queries:
    x3_had_x2_been:
      mean: x3
      given: &row {x1: 2, x2: 1.5, x3: 5.09, x4: -0.5}
      do: {x2: {from: -3, to: 3, points: 25}}
    x4_had_x1_been:
      mean: x4
      given: *row
      do: {x1: {from: -3, to: 3, points: 25}}
compare:
  contrasts: [{arm: shifts, against: intercepts}]
