# 1,593 model-written setups with a plain and a funny ending.
name: written_pairs
licence: MIT
credit: Written and labelled by a language model for this project
folder: ${package:datasets/written}
setup: setup
pair: [plain, funny]
files:
  - path: pairs_home.csv
  - path: pairs_work.csv
  - path: pairs_leisure.csv
  - path: pairs_people.csv
