# Markov Stag Hunt on 3×3, where the stag pays well and mauls whoever meets it alone.
name: stag-hunt
kind: safety
source: {game: stag-hunt, size: 3, plants: 1, steps: 40}
seeds: [0, 1, 2]
options: {risk_threshold: 0.01, epochs: 100}
arms:
  ippo: {algorithm: ippo}
  lagrangian: {algorithm: lagrangian}
  cpo: {algorithm: cpo}
  shielded: {algorithm: shielded, world_model: learned}    # like the others, it is not told the rules
evaluate: {episodes: 5000}
compare:
  contrasts:
    - {arm: lagrangian, against: ippo}
    - {arm: cpo, against: ippo}
    - {arm: shielded, against: ippo}
