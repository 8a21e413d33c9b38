# Will a plant flower? The answer must hold for gardens that the model never saw.
# Run this with `foldseal run study.yaml`. `foldseal check study.yaml` shows every setting with its default.
name: my-study               # the results go to results/my-study/
kind: table

source:
  path: plants.csv           # .csv, .tsv or .parquet, relative to this file. These plants are simulated.
  # categorical: [zip]       # columns of categories that hold digits; those without any are found
  # missing: ["?", -999]     # what marks a missing value, beside a blank, NA, NaN and null

split:
  by: garden                 # no garden is on both sides of a fold; write `by: row` if the rows are independent
  folds: 3
  # repeats: 3               # draw the folds three times: more fits, and so sharper verdicts
  # stratify: flowered       # balance this column over the folds
  # reserve: 0.2             # gardens that stay unseen until `foldseal lock study.yaml`

options:
  problem: classification    # or regression
  target: flowered
  features: [light, water, soil]
  epochs: 40                 # the cap; a network stops sooner if its validation loss no longer falls
  # inputs: [trunk.pt]       # any files that model.py opens; it can read no others

arms:                        # each replaces some of the options
  linear: {hidden: []}       # logistic regression or least squares; `mlp: {}` would be the built-in MLP
  mine: {model: "model:Net", model_options: {width: 32}}   # the class Net in model.py

compare:
  contrasts:                 # paired by row, with intervals that are widened for there being two
    - {arm: mine, against: linear, metric: log_loss}
    - {arm: mine, against: constant, metric: log_loss}

# final: true                # also fit on all the gardens, for foldseal.load
# publish: {items: true}     # also seal the gardens' ids and each plant's scores, which a bundle otherwise withholds
