# Trains a detector on each dataset and scores it on all of them. The limits keep this under 30 minutes on two cores.
defaults:
  - /dataset@transfer.semeval: semeval
  - /dataset@transfer.pun_of_the_day: pun_of_the_day
  - /dataset@transfer.unfun: unfun
  - /dataset@transfer.humicroedit: humicroedit
  - _self_

transfer:
  unfun: {limit: 3000}
  humicroedit: {limit: 3000}

report:
  brief: true
