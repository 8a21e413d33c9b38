# Next year's sunspots from the last nine years', walked forward in time. Run prepare.py first.
name: sunspots
kind: table
source: {path: sunspots.csv}
split: {by: year, forward: year, folds: 5}
options: {target: spots, features: all}
arms:
  persistence: {estimator: "persistence:Persistence", raw_columns: true}
  linear: {hidden: []}
  network: {}
  forest: {estimator: "sklearn.ensemble:RandomForestRegressor"}
compare:
  endpoint: rmse
  contrasts:
    - {arm: linear, against: persistence}
    - {arm: network, against: persistence}
    - {arm: forest, against: persistence}
