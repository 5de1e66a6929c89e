name: dynahate
licence: CC BY 4.0
credit: Vidgen, Thrush, Waseem and Kiela (2021), Dynamically Generated Hate Speech
folder: concepts/dynahate
url: https://raw.githubusercontent.com/bvidgen/Dynamically-Generated-Hate-Speech-Dataset/36f9dc849626bc2f6d2e1c2861db556294a2a947
split: split
classes: [nothate, hate]
files:
  - path: Dynamically Generated Hate Dataset v0.2.3.csv
    sha256: 6e0aa7e598ab5b648cb1f0b48626a3e5f2e39a5abbd9fee998efa5a0b6cab4ca
