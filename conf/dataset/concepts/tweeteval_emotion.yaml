name: tweeteval_emotion
licence: No restrictions from TweetEval; those of the task and of Twitter may apply.
credit: Mohammad et al. (2018), in TweetEval (Barbieri et al., 2020)
folder: concepts/tweeteval/emotion
url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/emotion
format: lines
classes: ["0", "1", "2", "3"]  # anger, joy, optimism, sadness
files:
  - path: train_text.txt
    sha256: 2c62f67aeb3eac1aea0e5a9c3d0f4bc337992581f3f858061786a1fb4d79d95e
    split: train
    column: text
  - path: train_labels.txt
    sha256: 987e767d8679e18abdf7de37a6d2bcd0a40a296ddd704e8d515cf0e3033c8d9c
    split: train
    column: label
  - path: val_text.txt
    sha256: e2e30c86b8cbb97944d6543aedc06eace3bb275cb2f381aba787b838b4f23ca5
    split: dev
    column: text
  - path: val_labels.txt
    sha256: 313730630160b7e0a6b4235b800c76683f4aeeb72d094eb69646630cd5cfe338
    split: dev
    column: label
  - path: test_text.txt
    sha256: 7e1070f5d3e3fcece5bc73680bff9981e90d8f7b2f1009bfe7a01d059d1c6091
    split: test
    column: text
  - path: test_labels.txt
    sha256: 245072348c711961785be6d395997f97cf7fcda3effeae7805664171dc75f913
    split: test
    column: label
