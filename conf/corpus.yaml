# Settings of `thinc-humor corpus`.
defaults:
  - corpus_schema
  - common
  - _self_
  - dataset: rjokes

dataset:
  score: score
clusters: 3
components: 20

hydra:
  help:
    template: |
      Writes and tracks a report on jokes with scores: lengths, words, word scores and clusters.

        thinc-humor corpus
        thinc-humor corpus dataset=file dataset.path=jokes.csv dataset.text=joke dataset.score=likes clusters=5

      `--cfg job` prints every setting.
