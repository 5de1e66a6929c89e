# 867 pairs of a sarcastic tweet of the official training file and its author's literal rephrasing.
# The sarcastic tweet counts as the joke.
name: isarcasmeval
licence: MIT
credit: Abu Farha, Oprea, Wilson and Magdy (2022), iSarcasmEval
folder: isarcasmeval
url: https://raw.githubusercontent.com/iabufarha/iSarcasmEval/dfc708b53bde1bb571abfb5692f63231c2232195/train
pair: [rephrase, tweet]
where: {sarcastic: "1"}
files:
  - path: train.En.csv
    sha256: fde737b69caffbcf81ebe79858ad16ac21881573c308343cd5219c4f7a800ae7
