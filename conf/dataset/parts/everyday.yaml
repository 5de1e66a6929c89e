# 798 model-written sincere everyday utterances. None is a joke.
name: everyday
licence: MIT
credit: Written and labelled by a language model for this project
folder: ${package:datasets/written}
label: null
files:
  - path: everyday.csv
