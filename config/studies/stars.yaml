# A simulated field with blends, in which red stars sit nearer the optical axis than blue ones, by 0.03 pixels
# for a unit of colour. With colour_shift: 0, no arm should be judged better.
name: stars
kind: psf
source: {generator: stars, size: 512, stars: 400, colour_shift: 0.03, seed: 0, tile: 64, axis: [-40, -40]}
arms:
  achromatic: {model: achromatic}
  base: {model: base, snapshot_every: 25}
  base-mean-start: {model: base, start: mean}
  detector-shift: {model: detector-shift}
  fixed-width: {model: fixed-width}
compare:
  draws: 4000
  in_training: true
  contrasts:
    - {arm: base, against: achromatic, statistic: median_log_ratio}
    - {arm: detector-shift, against: base, statistic: median_log_ratio}
    - {arm: fixed-width, against: base, statistic: median_log_ratio}
  agreements: [{arm: base-mean-start, against: base}]
  criteria: [{arm: base, metric: core_chi2, at_most: 1.2}]
