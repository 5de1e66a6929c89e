name: tweeteval_hate
licence: No restrictions from TweetEval; those of the task and of Twitter may apply.
credit: Basile et al. (2019), in TweetEval (Barbieri et al., 2020)
folder: concepts/tweeteval/hate
url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/hate
format: lines
files:
  - path: train_text.txt
    sha256: 6572bb3a42143128a5dfa99af8debeb0668e637c34b2d1e3140dac47316fe2c2
    split: train
    column: text
  - path: train_labels.txt
    sha256: 4e8fde025a453a25c94632794254131dedeac4e57228ad64157c41571cc88f71
    split: train
    column: label
  - path: val_text.txt
    sha256: 1ff78b1ed4c5ce43284b9eba32eb7d60c6d45d0d1b3b4d6df456ae01640764f1
    split: dev
    column: text
  - path: val_labels.txt
    sha256: 5092badf1a0e70036ea6264bcd0b78afc07d0f4a512fa6af34c2c4973600656b
    split: dev
    column: label
  - path: test_text.txt
    sha256: bc4762876a8dd8baa55c3cd7b03108e3231a5d691e80b8b1ef97c5be31b9da9a
    split: test
    column: text
  - path: test_labels.txt
    sha256: c14adca6b3627616a835c5ccea8a1cceb0235cd79417257f093eb0e16a69c62f
    split: test
    column: label
