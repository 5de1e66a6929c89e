# Tests the theories on several datasets. Add a dataset with +dataset@survey.mine=mine.
defaults:
  - /dataset@survey.semeval: semeval
  - /dataset@survey.unfun: unfun
  - /dataset@survey.humicroedit: humicroedit
  - /dataset@survey.pun_of_the_day: pun_of_the_day
  - /dataset@survey.puneval: puneval
  - /dataset@survey.isarcasmeval: isarcasmeval
  - /dataset@survey.rjokes: rjokes
  - _self_
  - override /benchmark: none

survey: # Seeded subsamples of train and of dev, which keep the survey under 30 minutes on two cores.
  humicroedit: {limit: 3000}
  rjokes: {limit: 2000}
