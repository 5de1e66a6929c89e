name: hypo
licence: CC BY 4.0
credit: Troiano, Strapparava, Özbal and Tekiroğlu (2018), HYPO
folder: concepts/hypo
url: https://raw.githubusercontent.com/NiSc91/HyperboleProbe/55151fb424934b005bbde0a2a4ebfee04290479a
options: {sep: "\t", quoting: 3}
pair: [PARAPHRASES, HYPO]
files:
  - path: HYPO.tsv
    sha256: cf1c05a4bb3149e63cfc9b7e4bce8d356e0a0ec5dc44e4fe7c2f796ec3056578
