# Reconstruct generated rooms from three images each, and from three depth images, beside classical methods.
name: rooms
kind: scene
source: {generator: rooms, scenes: 200, windows: 6, resolution: [48, 64], seed: 0}
split: {validation: [room-000, room-001, room-002, room-003], test: 0.2}
options:
  bounds: {x: [-3.6, 3.6], y: [-2.1, 2.1], z: [0.05, 7.25]}
  grid: [32, 20, 32]
  steps: 1500
  warmup: 30
  rays: 1024
  validation_windows: 8
arms:
  main: {}
  depth: {context_depth: true, grid: [96, 56, 96], rays: 3072, steps: 900}
  privileged-bounds: {whole_scene: true}    # a control: its box is that of the whole room
compare:
  contrasts:
    - {arm: main, against: plane-sweep, metric: point_error}
    - {arm: main, against: plane-sweep, metric: fscore_025}
    - {arm: depth, against: reprojection, metric: point_error}
    - {arm: depth, against: reprojection, metric: fscore_025}
