# 200 model-written setups with a plain and a funny ending, written separately from written_pairs.
# They are for evaluation only.
name: fresh_pairs
licence: MIT
credit: Written and labelled by a language model for this project
folder: ${package:datasets/written}
setup: setup
pair: [plain, funny]
files:
  - path: fresh_pairs.csv
    split: test
