name: squinky
licence: None stated for the data.
credit: Lahiri (2015), SQUINKY!
folder: concepts/squinky_formality
url: https://raw.githubusercontent.com/JackMcKechnie/Leveraging-Language-Formality-for-Sensitivity-Classification/bad98fe577c1fb8cce424b7045e0a649e2fcfffe/data
options: {encoding: latin-1}
text: Sentence
label: null
files:
  - path: mturk_experiment_2.csv
    sha256: 829bc9fa73d1bfec5553ec32aec4db44a861ac6babcf578390fa503e47539cc1
