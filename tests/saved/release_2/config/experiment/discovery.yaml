# @package _global_
defaults: [words, _self_]
tools: {onepass: {states: false}}
proxies:
  hypotheses:
    odd: {theory: fruit, series: surprisal, hypothesis: A joke has a surprising word., proxies: {peak: higher}}
discover: {features: 2}
