# 4,443 pairs of a satirical headline and its smallest serious edit, in lower case.
name: unfun
licence: None stated for the data.
credit: West and Horvitz (2019), in the splits of Horvitz et al. (2024)
folder: unfun
url: https://raw.githubusercontent.com/zacharyhorvitz/Getting-Serious-With-LLMs/41464cc59733a401322c6ca952ab3c0776d905c5/datasets/unfun/unfun_processed/paired
options: {sep: "\t", quoting: 3, names: [serious_id, serious, satire_id, satire, source]}
pair: [serious, satire]
lower_case: true  # Most serious headlines are in capitals.
files:
  - path: human_unique_training.tsv
    sha256: 78ba88f9ab801314c1e1bab765f8b3476e23fddf2e6924b352e1ed74e5e45cb0
    split: train
  - path: val_unique_pairs_no_leakage.tsv
    sha256: 4d9d5386f38721ff4e493c925eb39c097dc5f02071b950226a71d73681e0a821
    split: dev
  - path: test_unique_pairs_no_leakage.tsv
    sha256: fa47e8ac2ad6ee4517517358b258190bc6ab65c071b82eee67cebccfd2536e88
    split: test
