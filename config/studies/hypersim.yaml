# The full protocol, for your own copy of Hypersim. Set the path, and list the scenes of your split: those
# below are placeholders. The folder needs metadata_camera_parameters.csv beside its ai_VVV_NNN folders.
name: hypersim
kind: scene
source: {format: hypersim, path: ../../data/hypersim, resolution: [192, 256], context: 3}
split:
  validation: [ai_001_001, ai_001_002]
  test: [ai_002_001, ai_002_002]
options:
  bounds: {x: [-6, 6], y: [-4, 4], z: [0.05, 12.05]}
  grid: [48, 32, 48]
  width: 32
  blocks: 2
  steps: 50000
  epoch_steps: 250
  accumulate: 4
  warmup: 1000
  learning_rate: 0.001
  select: best_validation
  device: cuda
  precision: bfloat16
resources: {mem_mb: 8000, disk_mb: 100000}
compare:
  contrasts:
    - {arm: main, against: mean-depth, metric: point_error}
    - {arm: main, against: mean-depth, metric: fscore_025}
