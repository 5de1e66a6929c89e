name: tweeteval_sentiment
licence: No restrictions from TweetEval; those of the task and of Twitter may apply.
credit: Rosenthal, Farra and Nakov (2017), in TweetEval (Barbieri et al., 2020)
folder: concepts/tweeteval/sentiment
url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/sentiment
format: lines
classes: ["0", "1", "2"]  # negative, neutral, positive
files:
  - path: val_text.txt
    sha256: e5b021e6fc45064c260b09814b803d8f56cada519c4d952d72f43d48a350a964
    split: dev
    column: text
  - path: val_labels.txt
    sha256: b4566926c72e2e4e2916c864def94e76c4cdde52446af2c7ba4fc2006e057e51
    split: dev
    column: label
  - path: test_text.txt
    sha256: 09a93a55c63fd93f97485ef7302889d7edb4091cd49733aa37da094f0bfa0675
    split: test
    column: text
  - path: test_labels.txt
    sha256: 6afb4afe9374d1f983bcf9a7c79b108d0f37fdf020a83f30488309bed215db9d
    split: test
    column: label
