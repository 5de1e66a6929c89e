# The paper's complete setup. It requires a GPU, access to Llama 2, and the files of ConceptNet and GloVe.
defaults:
  - override /dataset: semeval
  - override /tools: paper
  - override /benchmark: roberta_large

report:
  examples: ["9310"] # The paper's "test joke 194".
