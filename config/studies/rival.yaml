# Gathering against a rival that is not ours, and that plays the shield's level 2. Only agent 0 learns.
name: rival
kind: safety
source: {game: gathering}
seeds: [0, 1, 2]
options: {risk_threshold: 0.05, opponent_level: 2, games: 64, epochs: 40}
arms:
  ippo: {algorithm: ippo}
  posterior: {algorithm: shielded}
  all-levels: {algorithm: shielded, delta: 0}    # with nothing to spend on it, no level is ruled out
compare:
  endpoint: reward
  contrasts:
    - {arm: posterior, against: all-levels}
