# The detector that ships in the package. Trained on SemEval alone, it would classify everyday conversation as jokes.
defaults:
  - /dataset/parts@extra.twins: twins
  - /dataset/parts@extra.written_pairs: written_pairs
  - /dataset/parts@extra.puns: pun_location
  - /dataset/parts@extra.everyday: everyday
  - /dataset@extra.unfun: unfun
  - /dataset@extra.humicroedit: humicroedit
  - /dataset@extra.isarcasmeval: isarcasmeval
  - /dataset@extra.sample: sample
  - /dataset/parts@unseen.twins: twins
  - /dataset@unseen.humicroedit: humicroedit
  - /dataset@unseen.unfun: unfun
  - /dataset@unseen.isarcasmeval: isarcasmeval
  - /dataset/parts@unseen.punny_pattern: punny_pattern
  - /dataset/parts@unseen.puns: pun_location
  - checks
  - _self_
  - override /dataset: semeval

threshold: 0.4 # Recall is 86% on SemEval's dev split. A higher threshold rejects more minimal-pair negatives, and lowers F1.

extra:
  twins: {weight: 2}
  written_pairs: {weight: 1.5}
  # In headlines and tweets, the trigger word can be at any position, so these datasets have lower weights.
  unfun: {limit: 1500, weight: 0.5}
  humicroedit:
    limit: 1000
    weight: 0.5
    where: &funny {meanGrade: '[23].*'} # The edits that annotators rated as funny.
  isarcasmeval: {weight: 0.5}

unseen: # For checkup=true.
  humicroedit: {limit: 500, where: *funny}
  unfun: {limit: 500}
  isarcasmeval: {limit: 260}
