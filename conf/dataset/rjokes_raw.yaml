# Every post, with its raw score. The file's checksum is not known.
defaults: [rjokes, _self_]
name: rjokes_raw
files:
  - path: fullrjokes.json.gz
