# 15,095 pairs of a real headline and a copy with one word replaced to be funny, in lower case.
name: humicroedit
licence: None stated for the data.
credit: Hossain, Krumm and Gamon (2019), Humicroedit
folder: humicroedit
url: https://raw.githubusercontent.com/dora-tang/SemEval-2020-Task-7/d41eb463455312df2f80946cabd1a7e8d3df05b2/data/task-1
format: humicroedit
pair: [original, edited]
lower_case: true  # Edits seldom follow the headline's case.
files:
  - path: train.csv
    sha256: 15de49ea17485384a52d3d91ad04e33520eca3f20761df06ff0d717dfaa08fbd
    split: train
  - path: dev.csv
    sha256: 02889bfc5e1a2e30468cbf9d5d00d85c04b3fccc12a0e188611f27975323f9ec
    split: dev
  - path: test_with_label.csv
    sha256: d559d0b609a712e6c3e4eefc01d894e3694d3d262e429e6cdd010feb71723f6a
    split: test
