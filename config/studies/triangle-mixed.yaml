# The triangle of Sick and Dürr (2025), with an ordinal last node.
name: triangle-mixed
kind: causal
source: {generator: triangle-mixed, function: exp, rows: 40000, seed: 0}    # or linear, atan, sin
options: {epochs: 30, batch_size: 512}
arms:
  complex:
    dag:
      x1: {}
      x2: {linear: x1}
      x3: {levels: 4, linear: x1, complex: {parents: x2, hidden: [25, 25]}}
  linear:
    dag:
      x1: {}
      x2: {linear: x1}
      x3: {levels: 4, linear: [x1, x2]}
evaluate:
  queries:
    odds_ratio12: {odds_ratio: x2, parent: x1}
    beta13: {coefficient: x3, parent: x1}
    shift_of_x2: {shift: x3, do: {x2: {from: -0.8, to: 0.4, points: 25}}}
    effect_of_x2: {probability: x3, at_least: 2, do: {x2: 0.25}, against: {x2: -0.5}}
compare:
  draws: 1000
  contrasts: [{arm: complex, against: linear}]
