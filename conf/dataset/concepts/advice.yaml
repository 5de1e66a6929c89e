name: advice
licence: MIT
credit: Govindarajan, Chen, Warholic, Erk and Li (2020)
folder: concepts/advice
url: https://raw.githubusercontent.com/venkatasg/Advice-EMNLP2020/8a6b35d4bb847ef2ac645e979e3e1139ca62e1bf/Dataset
options: {sep: "\t"}
text: Sentence
label: DS_Label
files:
  - path: needadvice_train.tsv
    sha256: d665a95f7f859221bee6a92381da5691b3e2f4c2ba0058afad12fb54f19a3fef
    split: train
  - path: needadvice_dev.tsv
    sha256: 5d1071b79bb709a58af757976274f07a2f5cb62542c6ef1b61e8839bda754208
    split: test
