# The bimodal triangle of Sánchez-Martín, Rateike and Valera (2022). Rows with x1 below 0 hardly ever have x2
# near −3, so that intervention is an extrapolation.
name: vaca
kind: causal
source: {generator: vaca, rows: 2500, seed: 0}
options:
  dag:
    x1: {}
    x2: {intercept: x1}
    x3: {intercept: [x1, x2]}
  inputs: minmax
  epochs: 200
final: true
evaluate:
  queries:
    mean_at_minus_3: {mean: x3, do: {x2: -3}}
    mean_at_minus_1: {mean: x3, do: {x2: -1}}
    mean_at_0: {mean: x3, do: {x2: 0}}
    sd_at_0: {sd: x3, do: {x2: 0}}
    mean_of_x3: {mean: x3, do: {x2: {from: -5, to: 5, points: 21}}}
compare:
  contrasts: [{arm: main, against: independent}]
