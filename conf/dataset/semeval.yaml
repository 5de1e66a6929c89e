# Jokes and other short texts: 8,000 train, 1,000 dev and 1,000 test.
name: semeval
licence: None stated; the organisers keep the data for non-commercial research.
credit: Meaney, Wilson, Chiruzzo, Lopez and Magdy (2021), SemEval-2021 Task 7
folder: semeval
url: https://raw.githubusercontent.com/Atharva-Phatak/NLP-Project-LU/3d84647f5e89b421f05dbd2f2366295f46f5c344/dataset
id: id
label: is_humor
dev_weight: 4 # Dev and test are worded differently from train.
files:
  - path: train.csv
    sha256: e6da12a5d14f0bebfa336ab8014067c3a3d435eae5f45ea8004d862cb5065937
    split: train
  - path: dev.csv
    sha256: 7c9eb3881ca77a576cd52545b8e26c0d2f28aa1b89d59f57b7420703a0016056
    split: dev
  - path: test.csv
    sha256: 753b068c82fb1783695467b88b63522c569d8ce01ca837f6407ed838d02fb1ab
    split: test
