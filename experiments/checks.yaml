# A detector with the three sub-models `voice`, `twist` and `fit`. Combine it with any dataset.
defaults:
  - _self_
  - override /ensemble: joint
  - override /benchmark: none
  - override /proxies: endings

checks: true

tools:
  onepass:
    uniform: true # Otherwise, lowercasing alone changes one decision in thirteen.

ebm:
  monotone: false # `fit` must learn that an ending can be too improbable, which no theory predicts.
  max_bins: 24
