trials: 30
space:
  ebm:
    max_bins: {low: 8, high: 256, log: true}
    interactions: {low: 0, high: 30}
