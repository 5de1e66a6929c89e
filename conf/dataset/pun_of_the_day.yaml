# 4,826 puns and other sentences, in lower case. It shares texts with puneval.
name: pun_of_the_day
licence: None stated for the data.
credit: Yang, Lavie, Dyer and Hovy (2015)
folder: pun_of_the_day
url: https://raw.githubusercontent.com/orionw/RedditHumorDetection/09c86e22adc48d0d87962fea8f6311e5dadc1eb3/full_datasets/puns
files:
  - path: puns_pos_neg_data.csv
    sha256: 9ff9767a0269bc86f5a96d4607373c3c265561df192cb84256b2f5f043832b5d
