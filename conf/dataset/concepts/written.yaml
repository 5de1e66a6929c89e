# For each concept, earnest texts without it and with it.
name: written
licence: MIT
credit: Written and labelled by a language model for this project
folder: ${package:datasets/written/concepts}
pair: [without, with]
files:
  - path: contempt.csv
  - path: contradiction.csv
  - path: foolishness.csv
  - path: harmlessness.csv
  - path: insinuation.csv
  - path: make_believe.csv
  - path: personification.csv
  - path: reinterpretation.csv
  - path: rule_breaking.csv
  - path: self_disparagement.csv
  - path: taboo.csv
  - path: two_domains.csv
