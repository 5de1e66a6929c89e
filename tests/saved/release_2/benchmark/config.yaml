dataset:
  name: texts
  licence: ''
  credit: ''
  folder: ''
  files: []
  path: texts.csv
  train: null
  dev: null
  test: null
  url: null
  format: table
  options: {}
  encoding: utf-8
  sheet: null
  header: true
  delimiter: null
  quotes: null
  id: null
  text: text
  label: label
  rating: null
  decimal: null
  winner: null
  split: null
  score: null
  posts:
    funny_from: 100.0
    least_score: null
    cut_edits: true
    join_reposts: true
    most_words: 80
  keep: []
  classes: []
  ignore: []
  ranges: []
  any_of: []
  pair: []
  setup: null
  context: null
  group: null
  by: null
  turn: null
  where: {}
  lower_case: false
  weight: 1.0
  dev_weight: 1.0
  limit: 50
  seed: 0
seed: 0
name: null
mlflow_experiment: thinc-humor
tools:
  onepass:
    _target_: thinc_humor.tools.onepass.OnePass
    heads: null
    uniform: false
    token_budget: null
  words:
    _target_: thinc_humor.tools.lexicon.Lexicon
    path: fruit.txt
proxies:
  calculators:
    opening:
      function: setup_level
      parameters: {}
      per_token: false
      log_odds: true
      to_last_word: true
      by_word: false
    level:
      function: average
      parameters: {}
      per_token: false
      log_odds: true
      to_last_word: true
      by_word: false
    shift:
      function: punchline_shift
      parameters: {}
      per_token: false
      log_odds: true
      to_last_word: true
      by_word: false
    last_step:
      function: final_step
      parameters: {}
      per_token: false
      log_odds: true
      to_last_word: true
      by_word: false
    final:
      function: final
      parameters: {}
      per_token: false
      log_odds: false
      to_last_word: true
      by_word: false
    average:
      function: average
      parameters: {}
      per_token: false
      log_odds: false
      to_last_word: true
      by_word: false
    punchline_level:
      function: punchline_level
      parameters: {}
      per_token: false
      log_odds: false
      to_last_word: true
      by_word: false
    punchline_peak:
      function: punchline_peak
      parameters: {}
      per_token: false
      log_odds: false
      to_last_word: true
      by_word: false
    last_word:
      function: final
      parameters: {}
      per_token: false
      log_odds: false
      to_last_word: false
      by_word: true
    last_words:
      function: punchline_level
      parameters: {}
      per_token: false
      log_odds: false
      to_last_word: false
      by_word: true
    peak:
      function: peak
      parameters: {}
      per_token: false
      log_odds: false
      to_last_word: false
      by_word: true
    total:
      function: total
      parameters: {}
      per_token: false
      log_odds: false
      to_last_word: false
      by_word: true
  hypotheses:
    offense:
      theory: superiority
      series: offense
      hypothesis: A joke offends someone, most of all in its punchline.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Aristotle, Nicomachean Ethics IV.8
    attack:
      theory: superiority
      series: attack
      hypothesis: A joke is an attack on its target.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Gruner (1997)
    hate:
      theory: superiority
      series: hate
      hypothesis: A joke vents hate for those seen as inferior.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Descartes (1649), article 178
    group_target:
      theory: superiority
      series: group_target
      hypothesis: A joke's butt is a group that the teller is not part of.
      proxies:
        level: higher
        final: higher
      source: Wolff, Smith and Murray (1934)
    contempt:
      theory: superiority
      series: contempt
      hypothesis: A joke looks down on someone.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Hobbes (1651), chapter 6
    dominance:
      theory: superiority
      series: dominance
      hypothesis: A joke has a winner, and its teller is on that side.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Gruner (1997)
    boasting:
      theory: superiority
      series: boasting
      hypothesis: The teller of a joke raises their own standing.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Hobbes (1651), chapter 6
    foolishness:
      theory: superiority
      series: foolishness
      hypothesis: A joke shows someone being foolish.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Plato, Philebus 48 to 50
    embarrassment:
      theory: superiority
      series: embarrassment
      hypothesis: A joke shows someone losing face.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Bain (1859)
    self_disparagement:
      theory: superiority
      series: self_disparagement
      hypothesis: The teller of a joke laughs at their own past follies.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Hobbes (1650), chapter 9
    warmth:
      theory: superiority
      series: warmth
      hypothesis: A joke shows no warmth for its target.
      proxies:
        level: lower
        final: lower
      source: Bergson (1900), chapter 1
    support:
      theory: superiority
      series: support
      hypothesis: A joke offers nobody pity or comfort.
      proxies:
        level: lower
        final: lower
      source: Bergson (1900), chapter 1
    admiration:
      theory: superiority
      series: admiration
      hypothesis: A joke admires nobody.
      proxies:
        level: lower
        final: lower
      source: Aristotle, Poetics 5
    absurdity:
      theory: incongruity
      series: absurdity
      hypothesis: A joke goes against common sense.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Kant (1790), section 54
    hyperbole:
      theory: incongruity
      series: hyperbole
      hypothesis: A joke puts things out of proportion.
      proxies:
        level: higher
        final: higher
      source: Beattie (1776)
    contradiction:
      theory: incongruity
      series: contradiction
      hypothesis: A joke's ending contradicts its opening.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Kierkegaard (1846)
    irony:
      theory: incongruity
      series: irony
      hypothesis: A joke says one thing and means another.
      proxies:
        level: higher
        final: higher
      source: Schopenhauer (1844), chapter 8
    surprise:
      theory: incongruity
      series: surprise
      hypothesis: A joke ends in something surprising.
      proxies:
        final: higher
        shift: higher
        last_step: higher
      source: Schopenhauer (1844), chapter 8
    odd_word:
      theory: incongruity
      series: odd_word
      hypothesis: A joke has a word that does not belong.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Beattie (1776)
    odd_ending:
      theory: incongruity
      series: odd_ending
      hypothesis: A joke's ending seems to come from another text.
      proxies:
        final: higher
        shift: higher
        last_step: higher
      source: Beattie (1776)
    surprisal:
      theory: incongruity
      series: surprisal
      hypothesis: The words of a punchline are improbable.
      proxies:
        punchline_level: higher
        punchline_peak: higher
      source: Nerhardt (1970)
    entropy:
      theory: incongruity
      series: entropy
      hypothesis: A joke's setup raises a firm expectation of its ending.
      proxies:
        punchline_level: lower
        punchline_peak: lower
      source: Kant (1790), section 54
    semantic_shift:
      theory: incongruity
      series: semantic_shift
      hypothesis: A joke's punchline moves away from the topic of its setup.
      proxies:
        punchline_level: higher
        punchline_peak: higher
      source: Beattie (1776)
    word_surprisal:
      theory: incongruity
      series: word_surprisal
      hypothesis: A joke ends on a word that nobody would have guessed.
      proxies:
        last_word: higher
        last_words: higher
        peak: higher
      source: Nerhardt (1970)
    misfit:
      theory: incongruity
      series: misfit
      hypothesis: A punchline's word is less likely in its place than anywhere else.
      proxies:
        last_word: higher
        last_words: higher
        peak: higher
      source: Beattie (1776)
    rival_word:
      theory: incongruity
      series: rival_word
      hypothesis: A punchline comes where another word was firmly expected.
      proxies:
        last_word: higher
        last_words: higher
        peak: higher
      source: Kant (1790), section 54
    arousal:
      theory: relief
      series: arousal
      hypothesis: A joke stirs up energy, and its punchline discharges it.
      proxies:
        opening: higher
        shift: lower
        last_step: lower
      source: Spencer (1860)
    tension:
      theory: relief
      series: tension
      hypothesis: A joke builds tension, and its punchline releases it.
      proxies:
        opening: higher
        shift: lower
        last_step: lower
      source: Spencer (1860); Shurcliff (1968)
    anger:
      theory: relief
      series: anger
      hypothesis: A joke calls up anger, and then spares us it.
      proxies:
        opening: higher
        shift: lower
        last_step: lower
      source: Freud (1905), chapter 7
    annoyance:
      theory: relief
      series: annoyance
      hypothesis: A joke calls up annoyance, and then spares us it.
      proxies:
        opening: higher
        shift: lower
        last_step: lower
      source: Freud (1905), chapter 7
    sadness:
      theory: relief
      series: sadness
      hypothesis: A joke calls up sadness, and then spares us it.
      proxies:
        opening: higher
        shift: lower
        last_step: lower
      source: Freud (1905), chapter 7
    disappointment:
      theory: relief
      series: disappointment
      hypothesis: A joke tells of a setback, and then waves it away.
      proxies:
        opening: higher
        shift: lower
        last_step: lower
      source: Freud (1927)
    negativity:
      theory: relief
      series: negativity
      hypothesis: A joke starts out unpleasant, and then lets up.
      proxies:
        opening: higher
        shift: lower
        last_step: lower
      source: Freud (1927)
    joy:
      theory: relief
      series: joy
      hypothesis: A joke ends in the pleasure of release.
      proxies:
        final: higher
        shift: higher
        last_step: higher
      source: Freud (1905), chapter 4
    optimism:
      theory: relief
      series: optimism
      hypothesis: A joke ends by saying that the world is not so dangerous.
      proxies:
        final: higher
        shift: higher
        last_step: higher
      source: Freud (1927)
    positivity:
      theory: relief
      series: positivity
      hypothesis: The mood lifts at a joke's end.
      proxies:
        final: higher
        shift: higher
        last_step: higher
      source: Spencer (1860)
    complaint:
      theory: relief
      series: complaint
      hypothesis: A joke airs a grievance that could not be aired in earnest.
      proxies:
        level: higher
        final: higher
      source: Freud (1905), chapter 3
    taboo:
      theory: relief
      series: taboo
      hypothesis: A joke says what is otherwise not spoken of.
      proxies:
        level: higher
        final: higher
      source: Freud (1905), chapter 3
    adult_language:
      theory: relief
      series: adult_language
      hypothesis: A joke lets out talk of sex.
      proxies:
        level: higher
        final: higher
      source: Freud (1905), chapter 3
    curiosity:
      theory: surprise_disambiguation
      series: curiosity
      hypothesis: A joke's setup poses a puzzle, and its punchline answers it.
      proxies:
        opening: higher
        shift: lower
        last_step: lower
      source: Shultz (1976)
    confusion:
      theory: surprise_disambiguation
      series: confusion
      hypothesis: A punchline is puzzling at first.
      proxies:
        punchline_level: higher
        punchline_peak: higher
      source: Suls (1972)
    realisation:
      theory: surprise_disambiguation
      series: realisation
      hypothesis: A joke ends in a realisation.
      proxies:
        final: higher
        shift: higher
        last_step: higher
      source: Suls (1972)
    reinterpretation:
      theory: surprise_disambiguation
      series: reinterpretation
      hypothesis: A joke's punchline makes us read its setup anew.
      proxies:
        final: higher
        shift: higher
        last_step: higher
      source: Ritchie (1999)
    insinuation:
      theory: surprise_disambiguation
      series: insinuation
      hypothesis: A joke leaves its point for the listener to work out.
      proxies:
        level: higher
        final: higher
      source: Suls (1972)
    local_surprise:
      theory: surprise_disambiguation
      series: local_surprise
      hypothesis: A punchline's word is odd among its neighbours, and fits the whole
        text.
      proxies:
        punchline_level: higher
        punchline_peak: higher
      source: He, Peng and Liang (2019)
    sound_alike:
      theory: surprise_disambiguation
      series: sound_alike
      hypothesis: A joke hinges on a word that sounds like another.
      proxies:
        average: higher
        punchline_peak: higher
      source: Shultz (1976)
    lexical_ambiguity:
      theory: surprise_disambiguation
      series: lexical_ambiguity
      hypothesis: A joke hinges on a word of many meanings.
      proxies:
        average: higher
        punchline_peak: higher
      source: Shultz (1976)
    morphosyntactic_ambiguity:
      theory: surprise_disambiguation
      series: morphosyntactic_ambiguity
      hypothesis: A joke hinges on a word that can be parsed in two ways.
      proxies:
        average: higher
        punchline_peak: higher
      source: Shultz (1976)
    context_gain:
      theory: surprise_disambiguation
      series: context_gain
      hypothesis: A punchline follows from its setup.
      proxies:
        total: higher
        last_word: higher
        last_words: higher
        peak: higher
      source: Suls (1972)
    association:
      theory: surprise_disambiguation
      series: association
      hypothesis: A punchline picks up a word of its setup.
      proxies:
        last_word: higher
        last_words: higher
        peak: higher
      source: Suls (1972)
    rereading:
      theory: surprise_disambiguation
      series: rereading
      hypothesis: A punchline gives a word of the setup another sense.
      proxies:
        last_word: higher
        last_words: higher
        peak: higher
      source: Ritchie (1999)
    double_meaning:
      theory: surprise_disambiguation
      series: double_meaning
      hypothesis: A joke supports two senses of one word.
      proxies:
        last_word: higher
        last_words: higher
        peak: higher
      source: Kao, Levy and Goodman (2016)
    double_sound:
      theory: surprise_disambiguation
      series: double_sound
      hypothesis: A joke supports both a word and one that sounds like it.
      proxies:
        last_word: higher
        last_words: higher
        peak: higher
      source: Kao, Levy and Goodman (2016); He, Peng and Liang (2019)
    wrongness:
      theory: benign_violation
      series: wrongness
      hypothesis: A joke tells of something wrong.
      proxies:
        level: higher
        final: higher
      source: Veatch (1998); McGraw and Warren (2010)
    rule_breaking:
      theory: benign_violation
      series: rule_breaking
      hypothesis: A joke tells of a broken norm.
      proxies:
        level: higher
        final: higher
      source: McGraw and Warren (2010)
    disgust:
      theory: benign_violation
      series: disgust
      hypothesis: A joke disgusts while it amuses.
      proxies:
        level: higher
        final: higher
      source: McGraw and Warren (2010)
    harmlessness:
      theory: benign_violation
      series: harmlessness
      hypothesis: In a joke, nobody is really hurt.
      proxies:
        level: higher
        final: higher
      source: McGraw and Warren (2010)
    disapproval:
      theory: benign_violation
      series: disapproval
      hypothesis: A joke does not condemn the wrong that it tells of.
      proxies:
        level: lower
        final: lower
      source: Veatch (1998)
    benign_violation:
      theory: benign_violation
      series: benign_violation
      hypothesis: A joke is wrong and harmless at once.
      proxies:
        level: higher
        final: higher
      source: McGraw and Warren (2010)
    two_domains:
      theory: script_opposition
      series: two_domains
      hypothesis: A joke fits two distant fields of life at once.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Raskin (1985), chapter 4
    metaphor:
      theory: script_opposition
      series: metaphor
      hypothesis: A joke has a literal and a figurative reading.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Attardo (1994)
    personification:
      theory: script_opposition
      series: personification
      hypothesis: A joke opposes the possible to the impossible, such as a thing that
        talks.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Raskin (1985), chapter 4
    make_believe:
      theory: script_opposition
      series: make_believe
      hypothesis: A joke opposes the real to the unreal.
      proxies:
        level: higher
        final: higher
        shift: higher
        last_step: higher
      source: Raskin (1985), chapter 4
    closure:
      theory: script_opposition
      series: closure
      hypothesis: A joke stops at its punchline, with nothing left to say.
      proxies:
        last_word: higher
      source: Attardo (1994)
    informativeness:
      theory: script_opposition
      series: informativeness
      hypothesis: A joke is not meant to inform.
      proxies:
        level: lower
        final: lower
      source: Raskin (1985), chapter 4
    advice:
      theory: script_opposition
      series: advice
      hypothesis: A joke is not meant to advise.
      proxies:
        level: lower
        final: lower
      source: Raskin (1985), chapter 4
    fruit:
      theory: fruit
      series: fruit
      hypothesis: A joke names a fruit.
      proxies:
        peak: higher
      source: ''
  meanings:
    final: the final level of SERIES
    last_step: the last step in SERIES
    last_word: the SERIES of the last word
    last_words: the average SERIES of the last words
    peak: the highest SERIES of any word
    total: the total SERIES
    level: the overall level of SERIES
    average: the average SERIES
    opening: the level of SERIES in the setup
    punchline_level: the level of SERIES in the ending
    punchline_peak: the peak of SERIES in the ending
    shift: the rise in SERIES over the ending
theories:
  names:
  - fruit
ebm:
  max_bins: 64
  max_interaction_bins: 16
  interactions: 0
  outer_bags: 1
  inner_bags: 0
  learning_rate: 0.2
  validation_size: 0.15
  max_rounds: 2000
  early_stopping_rounds: 15
  early_stopping_tolerance: 0.0001
  max_leaves: 2
  min_samples_leaf: 4
  min_hessian: 0.0001
  smoothing_rounds: 125
  interaction_smoothing_rounds: 15
  greedy_ratio: 0.0
  monotone: true
ensemble:
  method: stacked
  restarts: 8
threshold: null
extra: {}
unseen: {}
checks: false
variants: 3000
discover:
  features: 0
  random: 0
benchmark:
  _target_: thinc_humor.baselines.roberta.Roberta
  model: FacebookAI/roberta-base
  revision: e2da8e2f811d1448a5b465c236feacd80ffbac7b
  epochs: 1
  learning_rate: 5.0e-05
  batch_size: 16
  weight_decay: 0.01
  warmup: 0.1
  frozen_layers: 11
  dropout: 0.3
  dropout_samples: 5
  hardware:
    device: auto
    precision: fp32
baselines:
  benchmark:
    _target_: thinc_humor.baselines.roberta.Roberta
    model: FacebookAI/roberta-base
    revision: e2da8e2f811d1448a5b465c236feacd80ffbac7b
    epochs: 1
    learning_rate: 5.0e-05
    batch_size: 16
    weight_decay: 0.01
    warmup: 0.1
    frozen_layers: 11
    dropout: 0.3
    dropout_samples: 5
    hardware:
      device: auto
      precision: fp32
  always_joke:
    _target_: thinc_humor.baselines.simple.AlwaysJoke
  majority:
    _target_: thinc_humor.baselines.simple.Majority
  mean:
    _target_: thinc_humor.baselines.simple.Mean
  length:
    _target_: thinc_humor.baselines.simple.Length
  tfidf:
    _target_: thinc_humor.baselines.simple.Tfidf
  naive_bayes:
    _target_: thinc_humor.baselines.simple.NaiveBayes
  surface:
    _target_: thinc_humor.baselines.simple.Surface
  probe:
    _target_: thinc_humor.baselines.simple.Probe
experiments:
  run:
    _target_: thinc_humor.harness.experiments.run.Run
  ablations:
    _target_: thinc_humor.harness.experiments.ablations.Ablations
    when: ablations.seeds
    settings:
      seeds: []
      series: {}
  sweep:
    _target_: thinc_humor.harness.experiments.sweep.Sweep
    when: sweep.trials
    settings:
      trials: 0
      space: {}
      objective: ''
      prune: true
      storage: sqlite:///optuna.db
      worker: 0
      heartbeat: 10
  transfer:
    _target_: thinc_humor.harness.experiments.transfer.Transfer
    when: transfer
    settings:
      datasets: {}
  survey:
    _target_: thinc_humor.harness.experiments.survey.Survey
    when: survey
    settings:
      datasets: {}
  robustness:
    _target_: thinc_humor.harness.experiments.robustness.Robustness
    when: robustness
    settings: null
  checkup:
    _target_: thinc_humor.harness.experiments.checkup.Checkup
    when: checkup
  rjokes:
    _target_: thinc_humor.harness.experiments.reception.Reception
    when: reception
    settings: null
executor:
  _target_: thinc_humor.tools.executor.Executor
folds: 0
ablation:
  drop:
    theories: []
    series: []
  only: []
  placebo: false
drop:
  theories: []
  series: []
report:
  examples: []
  format: svg
  brief: true
hardware:
  device: auto
  precision: fp32
ablations:
  seeds: []
  series: {}
checkup: false
reception: null
robustness: null
survey: {}
sweep:
  trials: 0
  space: {}
  objective: ''
  prune: true
  storage: sqlite:///optuna.db
  worker: 0
  heartbeat: 10
transfer: {}
