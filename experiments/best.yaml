# The most accurate detector on SemEval's dev split. More discovered features or a lower learning rate do not improve it.
defaults:
  - override /dataset: semeval
  - override /tools: onepass_xl
  - override /ensemble: joint
  - override /benchmark: none
  - override /proxies: widest

ebm:
  monotone: false
  interactions: 60 # Shared by the six theories.

discover:
  features: 100
