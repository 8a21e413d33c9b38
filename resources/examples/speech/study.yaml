# Which digit is spoken, by a speaker whom the network has never heard?
# Save the Free Spoken Digit Dataset (Jackson et al.) beside this file, with a table recordings.csv that has
# the columns file, speaker and digit.
name: speech
kind: table
source: {path: recordings.csv, file_columns: [file]}
split: {by: speaker, folds: each}
options:
  problem: classification
  target: digit
  features: [file]
  dataset: "speech:Recordings"
  model: "speech:Listener"
  epochs: 30
  learning_rate: 0.003
  select: last
compare: {endpoint: accuracy}
