# 86,490 Reddit posts with scores, from the official dev file (used as train) and test file.
# dataset.path=FILE reads any other file in the formats of rJokes.
name: rjokes
licence: Reddit's terms of service
credit: Weller and Seppi (2020), rJokes
folder: rjokes
url: https://raw.githubusercontent.com/orionw/rJokesData/d48bedd71bdacc7557b84ad697bf556e7aad7c21/data
format: rjokes
score: score
posts:
  funny_from: 100 # The study's "log 2" in base 10, as its text says. In the files' natural log, it is 8.
  least_score: 2 # The study leaves out the posts whose log is 0.
files:
  - path: dev.tsv.gz
    sha256: 8787317555ad6c11f27843c47aaf202ffef90a55a16f5829ef0a0bcc9ca6bde9
    split: train
  - path: test.tsv.gz
    sha256: a3818c1c012e413f61179eb9f89d611a3b7091320a5137a1c3be21dbbe54a1fc
    split: test
