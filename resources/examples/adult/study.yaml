# Who earns over $50,000? A tuned network against the baselines that a reviewer expects.
# Save the UCI Adult data (Becker and Kohavi, 1996) beside this file as adult.csv. They have no header.
name: adult
kind: table
source:
  path: adult.csv
  columns: [age, workclass, census_weight, education, school_years, marital, occupation, relationship,
            race, sex, gain, loss, hours, country, income]
split: {by: row, folds: 5, stratify: income}
options:
  problem: classification
  target: income
  features: {except: [census_weight]}
arms:
  network:
    tune: {learning_rate: [0.005, 0.02], hidden: [[32, 32], [64]]}
  logistic:
    estimator: "sklearn.linear_model:LogisticRegression"
    model_options: {max_iter: 1000}
  forest:
    estimator: "sklearn.ensemble:RandomForestClassifier"
    tune: {model_options.min_samples_leaf: [2, 5]}
  boosting:
    estimator: "sklearn.ensemble:HistGradientBoostingClassifier"
    tune: {model_options.max_depth: [4, null]}
compare:
  endpoint: log_loss
  contrasts:
    - {arm: network, against: logistic}
    - {arm: network, against: forest}
    - {arm: network, against: boosting}
