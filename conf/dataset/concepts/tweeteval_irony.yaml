name: tweeteval_irony
licence: No restrictions from TweetEval; those of the task and of Twitter may apply.
credit: Van Hee, Lefever and Hoste (2018), in TweetEval (Barbieri et al., 2020)
folder: concepts/tweeteval/irony
url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/irony
format: lines
files:
  - path: train_text.txt
    sha256: a888125a44f7dfaa25b026318748d0e62cc9a300d20f66eafd62011a19eaea23
    split: train
    column: text
  - path: train_labels.txt
    sha256: fc69e6106c0f1f433a91536e08f83c71a391d7b219f7684d42f243a8089af77d
    split: train
    column: label
  - path: val_text.txt
    sha256: 8806cf3793e300a485cfae34892fc3a0a2f9a183deb06c750c6531515c83051e
    split: dev
    column: text
  - path: val_labels.txt
    sha256: ccf429f63b4e8d0e7f425ca09445f7c31f7cea8a1b7c283b015b117c4002fd07
    split: dev
    column: label
  - path: test_text.txt
    sha256: 53103da934a7308eee82f05f2a9781a8ea3e88604fdc1e02d3101108505c64be
    split: test
    column: text
  - path: test_labels.txt
    sha256: 08e2095e1725e74907a380614c220204e356bb46e3e8c93deb74e83e5b15ab38
    split: test
    column: label
