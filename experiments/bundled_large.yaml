# `--model large`. Its backbone is six times slower, so the extra datasets are subsampled.
defaults:
  - bundled
  - _self_
  - override /tools: onepass_xl
  - override /dataset@extra.sample: null

threshold: 0.5 # Recall is 90% on SemEval's dev split.
variants: 1100

ebm:
  max_bins: 16 # With more bins, the saved detector would exceed 5 MB.

extra:
  written_pairs: {limit: 500}
  puns: {limit: 1000}
  unfun: {limit: 500}
  humicroedit: {limit: 500}
  isarcasmeval: {limit: 260}
