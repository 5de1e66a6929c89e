# Scores a detector on edited test texts, on slices of the test split, and by genre.
defaults:
  - /dataset_schema@robustness.genres
  - /dataset/parts@robustness.genres: wocka
  - _self_
  - override /dataset: semeval
  - override /benchmark: none

robustness:
  model: null # null trains a detector with these settings. Otherwise: bundled, a run ID or a directory.
  slices:
    questions: {text: '.*\?.*'}
    first_person: {text: '(?i).*\b(i|me|my|we|our)\b.*'}
    inoffensive: {offense_rating: '0(\.0*)?'}

report:
  brief: true
