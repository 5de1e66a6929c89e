name: semeval_sentiment
licence: None stated for the data.
credit: Nakov et al. (2013, 2016), SemEval Twitter sentiment
folder: concepts/semeval_sentiment
url: https://raw.githubusercontent.com/cbaziotis/datastories-semeval2017-task4/faeee5fd1c2cf38e32179a4676dff53ae01adfa8/dataset/Subtask_A/downloaded
options: {sep: "\t", quoting: 3, names: [id, label, text], usecols: [0, 1, 2]}
classes: [negative, neutral, positive]
files:
  - path: twitter-2013train-A.tsv
    sha256: 111969d156c516b40bd504fcedcca52bbd44ec24add6f59290eb94df9b9c392c
    split: train
  - path: twitter-2016train-A.tsv
    sha256: f49f65cf5e94b47d077ab7715d3d0a656c09b5c71608678a672d7378ef79c932
    split: train
  - path: twitter-2013test-A.tsv
    sha256: eb98d2342016eefda22dd563aa1ccde18aed399eeba572d8c963bbc56c196164
    split: train
