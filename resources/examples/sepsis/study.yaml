# Treating sepsis: a policy from the clinicians' log, valued without a trial. Run prepare.py first.
name: sepsis
kind: horizon
source: {path: logs, rewards: chosen}
split: {duplicates: allow}   # short stays are often equal by chance
options:
  horizon: 50           # over 99% of the stays have ended by then
  hidden: [256]
  epochs: 8
compare:
  contrasts:
    - {arm: main, against: logged}
