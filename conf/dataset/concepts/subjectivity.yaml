name: subjectivity
licence: None stated for the data.
credit: Pang and Lee (2004)
folder: concepts/subjectivity
url: https://raw.githubusercontent.com/harvardnlp/sent-conv-torch/d61ded09c99c0199d8c5bca946cd65864de2b296/data
options: {sep: '(?<=^\d) ', engine: python, names: [label, text], encoding: latin-1}
classes: ["1", "0"]  # objective, subjective
files:
  - path: subj.all
    sha256: f3ffbe2aa8e4f3ba3e63e46dce51613854edbca122fb3aa758b9bce047ded23c
