# The training config of `thinc-humor heads --config-name heads_large`.
defaults: [heads, _self_]

recipe:
  model: HuggingFaceTB/SmolLM2-360M
  revision: f8027fd0eaeea54caa13c31d31b9fdc459c38b49
  layers: [16, 20]
  share: 0.4
