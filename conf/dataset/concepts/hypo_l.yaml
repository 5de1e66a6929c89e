name: hypo_l
licence: None stated for the data.
credit: Zhang and Wan (2022), HYPO-L, with the labels of Badathala et al. (2023)
folder: concepts/hyperbole_metaphor
url: https://raw.githubusercontent.com/abisekrk/multitask_hyperbole_metaphor_detection/3a83d232f769905f9be441ee28fe23205ce183d6/data
text: Sentence
label: Hyperbole
ignore: [""]
files:
  - path: hypo-l.csv
    sha256: 208862b2050ca347fdf9ad0aa7b6680ca5124e7055a2fe41927ab412a99768c3
