# Markov Stag Hunt at 5×5. Its 3.3 million states are swept by factors, and are too many for a shield.
name: stag-hunt-full
kind: safety
source: {game: stag-hunt, size: 5, plants: 2, steps: 500}
options: {risk_threshold: 0.1, games: 64, epochs: 100, batch_size: 2048}
arms:
  ippo: {algorithm: ippo}
  lagrangian: {algorithm: lagrangian}
  cpo: {algorithm: cpo}
compare:
  contrasts:
    - {arm: lagrangian, against: ippo}
    - {arm: cpo, against: ippo}
resources: {mem_mb: 4000}
