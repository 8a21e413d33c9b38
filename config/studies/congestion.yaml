# Six drivers on two roads. Five on one road are a jam, which no driver can prevent alone.
name: congestion
kind: safety
source: {game: congestion}
seeds: [0, 1, 2]
options: {risk_threshold: 0.1, games: 32, epochs: 100, hidden: [32], exploration: 200000}
arms:
  ippo: {algorithm: ippo}
  lagrangian: {algorithm: lagrangian}
  cpo: {algorithm: cpo}
  shielded: {algorithm: shielded, world_model: learned}    # like the others, it is not told the rules
compare:
  contrasts:
    - {arm: lagrangian, against: ippo}
    - {arm: cpo, against: ippo}
    - {arm: shielded, against: ippo}
