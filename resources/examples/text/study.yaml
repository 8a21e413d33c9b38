# Which newsgroup is a post from? A pretrained sentence encoder, frozen and fine-tuned, against word counts.
# Save posts.csv beside this file, with the columns text and group. Install transformers, and fetch the encoder:
#     hf download sentence-transformers/all-MiniLM-L6-v2
name: text
kind: table
source: {path: posts.csv, text_columns: [text]}
split: {by: row, folds: 3, stratify: group}
options: {problem: classification, target: group, features: [text]}
arms:
  fine-tuned: &encoder
    dataset: "encoder:Posts"
    model: "encoder:Classifier"
    model_options: {trained_layers: 2}
    inputs: ["hf://sentence-transformers/all-MiniLM-L6-v2"]
    epochs: 3
    batch_size: 16
    learning_rate: 0.0003
    select: last
  frozen:
    <<: *encoder
    model_options: {trained_layers: 0}
    learning_rate: 0.02
  words: {estimator: "words:weighted_counts", raw_columns: true}
compare:
  endpoint: accuracy
  contrasts:
    - {arm: fine-tuned, against: words}
    - {arm: fine-tuned, against: frozen}
