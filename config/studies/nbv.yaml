# Next-best-view planning: a scorer learns from logged chains of depth views, and picks views in rooms that it never saw.
name: nbv
kind: horizon
source:
  generator: rooms
  scenes: 1700
  chains: 8             # logged in each room
  seed: 0               # picks the rooms
split: {test: 0.25, by: scene}
options:
  horizon: 4
  hidden: [48, 48]
  epochs: 10
arms:
  main: {}
  myopic: {lookahead: 1}
compare:
  contrasts:
    - {arm: main, against: coverage}
    - {arm: main, against: myopic}
