# Two agents gather apples, and either can end the game by zapping the other.
name: gathering
kind: safety
source: {game: gathering}
seeds: [0, 1, 2]
options: {risk_threshold: 0.15, games: 64, epochs: 40, exploration: 500000}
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
