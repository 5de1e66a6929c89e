# 1,585 model-written minimal pairs: a joke and a non-joke that differ only in the last word.
# The test file was written separately.
name: twins
licence: MIT
credit: Written and labelled by a language model for this project
folder: ${package:datasets/written}
setup: setup
pair: [plain, funny]
keep: [style]
files:
  - path: twins_turns.csv
  - path: twins_puns.csv
  - path: twins_voices.csv
  - path: twins_test.csv
    split: test
