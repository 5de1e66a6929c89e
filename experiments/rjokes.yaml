# The Reddit study: every model predicts a joke's score, on one split.
defaults:
  - /benchmark@reception.benchmarks.cnn_single: cnn_single
  - /benchmark@reception.benchmarks.cnn: cnn
  - /benchmark@reception.benchmarks.roberta: roberta
  - _self_
  - override /dataset: rjokes
  - override /benchmark: none

reception:
  rows: {train: 7000, dev: 2000, test: 7000} # A seeded subsample, which takes 30 minutes on two cores with bf16.
  benchmarks:
    roberta: {epochs: 1}
