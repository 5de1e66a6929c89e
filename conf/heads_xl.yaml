# The training config of `thinc-humor heads --config-name heads_xl`.
defaults: [heads, _self_]

recipe:
  model: HuggingFaceTB/SmolLM2-1.7B
  revision: effd688a12921b4cc83e3312b6feb579f70f9c71
  layers: [12, 14]
  predictions: false # They would need all 24 layers. tools=onepass_xl takes them from the small model.
  share: 0.2
  concepts: # The largest samples are reduced further.
    offense: {per_class: 2000}
    attack: {per_class: 1250}
    hate: {per_class: 2000}
    wrongness: {per_class: 2000}
    sentiment: {per_class: 1250}
    emotion: {per_class: 1000}
    absurdity: {per_class: 5000}
  treebank:
    where: {text: ".{0,100}"}
