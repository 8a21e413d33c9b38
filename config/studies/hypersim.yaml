# The full protocol, for your own copy of Hypersim (Roberts et al., 2021). Set the path. That folder needs
# metadata_camera_parameters.csv beside its ai_VVV_NNN folders.
name: hypersim
kind: scene
source: {format: hypersim, path: ../../data/hypersim, resolution: [192, 256], context: 3}
split:    # Hypersim's published scene split, version 1. The other 365 scenes are for training.
  validation: [
    ai_003_010, ai_004_003, ai_004_004, ai_004_010, ai_005_005, ai_006_007, ai_007_001, ai_009_007,
    ai_009_009, ai_010_007, ai_012_005, ai_015_001, ai_015_004, ai_016_001, ai_016_004, ai_017_007,
    ai_018_005, ai_019_008, ai_022_010, ai_023_003, ai_024_012, ai_024_013, ai_028_008, ai_030_008,
    ai_031_004, ai_031_010, ai_032_007, ai_035_003, ai_035_004, ai_038_009, ai_039_003, ai_041_003,
    ai_044_001, ai_044_003, ai_045_008, ai_046_005, ai_047_009, ai_048_001, ai_050_002, ai_051_004,
    ai_052_001, ai_052_003, ai_052_007, ai_053_003, ai_053_005, ai_055_009]
  test: [
    ai_001_010, ai_003_007, ai_005_001, ai_005_010, ai_008_005, ai_008_007, ai_010_003, ai_010_004,
    ai_011_007, ai_013_010, ai_014_006, ai_015_010, ai_018_001, ai_021_001, ai_022_001, ai_022_003,
    ai_022_006, ai_023_005, ai_024_002, ai_024_003, ai_024_005, ai_024_007, ai_026_002, ai_028_005,
    ai_028_006, ai_030_001, ai_031_008, ai_033_002, ai_034_002, ai_035_001, ai_035_005, ai_037_009,
    ai_039_002, ai_041_002, ai_041_004, ai_041_006, ai_041_007, ai_044_004, ai_048_008, ai_048_010,
    ai_051_001, ai_052_009, ai_053_007, ai_053_010, ai_054_005, ai_054_007]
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
    - {arm: main, against: plane-sweep, metric: point_error}
    - {arm: main, against: plane-sweep, metric: fscore_025}
