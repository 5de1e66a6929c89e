# @package _global_
defaults:
  - override /dataset: file
  - override /benchmark: none
dataset: {path: texts.csv}
tools:
  words: {_target_: thinc_humor.tools.lexicon.Lexicon, path: fruit.txt}
proxies:
  hypotheses:
    fruit: {theory: fruit, series: fruit, hypothesis: A joke names a fruit., proxies: {peak: higher}}
theories: {names: [fruit]}
ebm: {outer_bags: 1, interactions: 0}
