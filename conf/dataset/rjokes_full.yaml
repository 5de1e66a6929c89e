# The three official files, with their official splits. The train file's checksum is not known.
defaults: [rjokes, _self_]
name: rjokes_full
files:
  - path: train.tsv.gz
  - path: dev.tsv.gz
    sha256: 8787317555ad6c11f27843c47aaf202ffef90a55a16f5829ef0a0bcc9ca6bde9
    split: dev
  - path: test.tsv.gz
    sha256: a3818c1c012e413f61179eb9f89d611a3b7091320a5137a1c3be21dbbe54a1fc
    split: test
