# The triangle of Sick and Dürr (2025): two linear shifts, and a complex one that is to find −f.
name: triangle
kind: causal
source: {generator: triangle, function: sin, rows: 40000, seed: 0}    # or linear, atan, exp
options: {epochs: 30, batch_size: 512}
arms:
  complex:
    dag:
      x1: {}
      x2: {linear: x1}
      x3: {linear: x1, complex: {parents: x2, hidden: [25, 25]}}
  linear:
    dag:
      x1: {}
      x2: {linear: x1}
      x3: {linear: [x1, x2]}
evaluate:
  queries:
    beta12: {coefficient: x2, parent: x1}
    beta13: {coefficient: x3, parent: x1}
    shift_of_x2: {shift: x3, do: {x2: {from: -0.8, to: 0.4, points: 25}}}
    mean_x3_do_x1: {mean: x3, do: {x1: 0.5}}
compare:
  draws: 1000
  contrasts: [{arm: complex, against: linear}]
