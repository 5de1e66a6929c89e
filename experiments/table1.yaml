# The paper's Table 1, with the one-pass tools.
defaults:
  - override /dataset: semeval
  - override /proxies: paper
  - override /theories: paper

report:
  examples: ["9310"] # The paper's "test joke 194".
