name: olid
licence: None stated for the data.
credit: Zampieri et al. (2019), OLID
folder: concepts/olid
url: https://raw.githubusercontent.com/idontflow/OLID/66fa62b22d57965986884d6b1491da2aed452f07
options: {sep: "\t", quoting: 3}
text: tweet
label: subtask_c
classes: [IND, GRP]
ignore: [OTH, "NULL"]
files:
  - path: olid-training-v1.0.tsv
    sha256: 907e186e75876f1a77aeff72c97c988bdcd533493926567f7206da6f82f45ae9
