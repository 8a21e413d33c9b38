# Reconstruct generated rooms from three images each, on a reduced grid.
name: rooms
kind: scene
source: {generator: rooms, scenes: 120, windows: 6, resolution: [48, 64], seed: 0}
split:
  validation: [room-000, room-001, room-002, room-003]
  test: [room-004, room-005, room-006, room-007, room-008, room-009, room-010, room-011, room-012, room-013,
         room-014, room-015, room-016, room-017, room-018, room-019, room-020, room-021, room-022, room-023]
options:
  bounds: {x: [-4.5, 4.5], y: [-2.25, 2.25], z: [0.05, 8.05]}
  grid: [24, 12, 20]
  steps: 1500
  warmup: 100
  learning_rate: 0.004
  rays: 384
  validation_windows: 8
arms:
  main: {}
  privileged-bounds: {whole_scene: true}    # a control: its box is that of the whole room
compare:
  contrasts:
    - {arm: main, against: mean-depth, metric: point_error}
    - {arm: main, against: mean-depth, metric: fscore_025}
