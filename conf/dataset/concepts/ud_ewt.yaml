name: ud_ewt
licence: CC BY-SA 4.0
credit: Silveira et al. (2014), Universal Dependencies English Web Treebank
folder: concepts/ud_ewt
url: https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/15d613d8447b3478787d4c278730a1e48a945efb
format: conllu
label: null
files:
  - path: en_ewt-ud-dev.conllu
    sha256: 531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6
    split: train
  - path: en_ewt-ud-test.conllu
    sha256: e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd
    split: test
