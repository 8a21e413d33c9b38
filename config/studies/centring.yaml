# The effect of t on y's latent is −1 everywhere, but y also depends on x², which neither arm models. Without
# centring, the varying coefficient soaks that up. The centred arm is cross-fitted.
name: centring
kind: causal
source: {generator: centring, rows: 5000, seed: 0}
split: {folds: 3}
cross_fit: {folds: 3}
options: {epochs: 40}
arms:
  centred:
    dag:
      x: {}
      t: {levels: 2, linear: x}
      y: {linear: x, varying: {treatment: t, modifiers: x, centred: true}}
  plain:
    dag:
      x: {}
      t: {levels: 2, linear: x}
      y: {linear: x, varying: {treatment: t, modifiers: x}}
evaluate:
  queries:
    effect: {shift: y, do: {t: 1, x: {from: -1.5, to: 1.5, points: 13}}, against: {t: 0}}
    mean_effect: {coefficient: y, parent: t}
compare: {draws: 1000}
