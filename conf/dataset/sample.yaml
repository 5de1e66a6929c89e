# 1,000 model-written and model-labelled texts, half of them jokes: 700 train, 150 dev and 150 test.
# It is for demonstration, and is not a benchmark.
name: sample
licence: MIT
credit: Written and labelled by a language model for this project
folder: ${package:datasets/sample}
files:
  - path: questions.csv
  - path: first_person.csv
  - path: dialogue.csv
  - path: statements.csv
