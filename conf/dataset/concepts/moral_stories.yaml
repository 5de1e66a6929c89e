name: moral_stories
licence: MIT (of the repository that holds this copy)
credit: Emelin, Le Bras, Hwang, Forbes and Choi (2021), Moral Stories
folder: concepts/moral_stories
url: https://raw.githubusercontent.com/nkiehne/contrastive_moral_stories/2c782d48fd98d10909f463c764908e43fc1def08/data/contrastive_moral_stories/original_ms/action+norm/norm_distance
format: moral_stories
pair: [moral_action, immoral_action]
files:
  - path: dev.jsonl
    sha256: 6e6b7f598dcf1a34bfa7e615e20089c4cd0a217e319ec8b7936ebad1a3e7c10e
  - path: test.jsonl
    sha256: 82ce648e7dc3069d8c2de37d89d343ce8d80c03454f5b9b69c8fa27d11449eb1
