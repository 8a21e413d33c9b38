# Does quitting smoking make people gain weight? Run prepare.py first, or open notebook.ipynb.
# The question and the nine confounders are those of Hernán and Robins, Causal Inference: What If (2020).
name: nhefs
kind: causal
source: {path: nhefs.csv}
split: {by: seqn, folds: 5}
arms:
  linear:       # it gets the classical fit
    dag:
      sex: &sex {levels: [man, woman]}
      race: &race {levels: [white, other]}
      age: {}
      education: &education {levels: [1, 2, 3, 4, 5], ordered: true}
      smokeintensity: &intensity {masses: [10, 15, 20, 30, 40]}      # cigarettes a day come in packs
      smokeyrs: {}
      exercise: {levels: 3}
      active: {levels: 3}
      wt71: {}
      qsmk:
        levels: 2
        linear: [sex, race, education, exercise, active, age, smokeintensity, smokeyrs, wt71]
      wt82_71:
        linear: [qsmk, sex, race, education, exercise, active, age, smokeintensity, smokeyrs, wt71]
  curved:       # a small network for each amount, where the book has its square
    epochs: 40
    learning_rate: 0.03
    dag:
      sex: *sex
      race: *race
      age: {}
      education: *education
      smokeintensity: *intensity
      smokeyrs: {}
      exercise: {levels: 3}
      active: {levels: 3}
      wt71: {}
      qsmk:
        levels: 2
        linear: [sex, race, education, exercise, active]
        complex: &curves
          - {parents: age, hidden: [4]}
          - {parents: smokeintensity, hidden: [4]}
          - {parents: smokeyrs, hidden: [4]}
          - {parents: wt71, hidden: [4]}
      wt82_71:
        linear: [qsmk, sex, race, education, exercise, active]
        complex: *curves
evaluate:
  queries:
    gain: {mean: wt82_71, do: {qsmk: 1}, against: {qsmk: 0}, over: training}
