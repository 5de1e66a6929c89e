dataset:
  name: jokes
  licence: ''
  credit: ''
  folder: ''
  files: []
  path: jokes.csv
  train: null
  dev: null
  test: null
  url: null
  format: table
  options: {}
  encoding: utf-8
  sheet: null
  id: null
  text: text
  label: label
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
  where: {}
  lower_case: false
  weight: 1.0
  dev_weight: 1.0
  limit: 20
  seed: 0
tools:
  onepass:
    _target_: thinc_humor.tools.onepass.OnePass
    heads: null
    uniform: false
    token_budget: 384
proxies:
  calculators:
    opening:
      function: setup_level
      parameters: {}
      per_token: false
      log_odds: true
    level:
      function: average
      parameters: {}
      per_token: false
      log_odds: true
    shift:
      function: punchline_shift
      parameters: {}
      per_token: false
      log_odds: true
    last_step:
      function: final_step
      parameters: {}
      per_token: false
      log_odds: true
    unrest:
      function: average_step
      parameters: {}
      per_token: false
      log_odds: true
  hypotheses:
    offense:
      theory: superiority
      series: offense
      hypothesis: A joke offends someone, most of all in its punchline.
      proxies:
        level: higher
        final: higher
        last_step: higher
    attack:
      theory: superiority
      series: attack
      hypothesis: A joke is an attack on its target.
      proxies:
        level: higher
        final: higher
        last_step: higher
    hate:
      theory: superiority
      series: hate
      hypothesis: A joke vents hate for those seen as inferior.
      proxies:
        level: higher
        final: higher
        last_step: higher
    group_target:
      theory: superiority
      series: group_target
      hypothesis: A joke's butt is a group, and not one person.
      proxies:
        level: higher
        final: higher
        last_step: higher
    contempt:
      theory: superiority
      series: contempt
      hypothesis: A joke looks down on someone.
      proxies:
        level: higher
        final: higher
        last_step: higher
    dominance:
      theory: superiority
      series: dominance
      hypothesis: The teller of a joke is in control.
      proxies:
        level: higher
        final: higher
        last_step: higher
    boasting:
      theory: superiority
      series: boasting
      hypothesis: The teller of a joke raises their own standing.
      proxies:
        level: higher
        final: higher
        last_step: higher
    foolishness:
      theory: superiority
      series: foolishness
      hypothesis: A joke shows someone being foolish.
      proxies:
        level: higher
        final: higher
        last_step: higher
    embarrassment:
      theory: superiority
      series: embarrassment
      hypothesis: A joke shows someone losing face.
      proxies:
        level: higher
        final: higher
        last_step: higher
    self_disparagement:
      theory: superiority
      series: self_disparagement
      hypothesis: The teller of a joke can be its butt.
      proxies:
        level: higher
        final: higher
        last_step: higher
    negativity:
      theory: superiority
      series: negativity
      hypothesis: A joke ends badly for someone.
      proxies:
        level: higher
        final: higher
        last_step: higher
    warmth:
      theory: superiority
      series: warmth
      hypothesis: A joke shows no warmth for its target.
      proxies:
        level: lower
        final: lower
        last_step: lower
    support:
      theory: superiority
      series: support
      hypothesis: A joke offers nobody support.
      proxies:
        level: lower
        final: lower
        last_step: lower
    admiration:
      theory: superiority
      series: admiration
      hypothesis: A joke admires nobody.
      proxies:
        level: lower
        final: lower
        last_step: lower
    scorn:
      theory: superiority
      series:
      - disapproval
      - annoyance
      - anger
      - disgust
      hypothesis: A joke passes judgement on its target.
      proxies:
        level: higher
        final: higher
    unsteady_standing:
      theory: superiority
      series:
      - offense
      - attack
      - hate
      - group_target
      - contempt
      - dominance
      - boasting
      - foolishness
      - embarrassment
      - self_disparagement
      - negativity
      - warmth
      - support
      - admiration
      hypothesis: Who is up and who is down changes as a joke goes on.
      proxies:
        unrest: higher
    absurdity:
      theory: incongruity
      series: absurdity
      hypothesis: A joke goes against common sense.
      proxies:
        level: higher
        final: higher
        last_step: higher
    hyperbole:
      theory: incongruity
      series: hyperbole
      hypothesis: A joke exaggerates.
      proxies:
        level: higher
        final: higher
        last_step: higher
    contradiction:
      theory: incongruity
      series: contradiction
      hypothesis: A joke's ending contradicts its opening.
      proxies:
        level: higher
        final: higher
        last_step: higher
    irony:
      theory: incongruity
      series: irony
      hypothesis: A joke says one thing and means another.
      proxies:
        level: higher
        final: higher
        last_step: higher
    surprise:
      theory: incongruity
      series: surprise
      hypothesis: A joke tells of something surprising.
      proxies:
        level: higher
        final: higher
        last_step: higher
    odd_word:
      theory: incongruity
      series: odd_word
      hypothesis: A joke has a word that does not belong.
      proxies:
        level: higher
        final: higher
        last_step: higher
    odd_ending:
      theory: incongruity
      series: odd_ending
      hypothesis: A joke's ending seems to come from another text.
      proxies:
        level: higher
        final: higher
        last_step: higher
    neutrality:
      theory: incongruity
      series: neutrality
      hypothesis: A joke breaks out of a neutral tone.
      proxies:
        level: lower
        final: lower
        last_step: lower
    surprisal:
      theory: incongruity
      series: surprisal
      hypothesis: A joke's words are improbable, most of all in its punchline.
      proxies:
        average: higher
        punchline_level: higher
        punchline_peak: higher
    entropy:
      theory: incongruity
      series: entropy
      hypothesis: A joke's setup raises a firm expectation.
      proxies:
        average: lower
        punchline_level: lower
        punchline_peak: lower
    semantic_shift:
      theory: incongruity
      series: semantic_shift
      hypothesis: A joke's punchline moves away from the topic of its setup.
      proxies:
        average: higher
        punchline_level: higher
        punchline_peak: higher
    mood_darkens:
      theory: incongruity
      series:
      - anger
      - sadness
      - negativity
      hypothesis: A punchline turns a light setup dark.
      proxies:
        level: higher
        shift: higher
        final: higher
    mood_drops:
      theory: incongruity
      series:
      - optimism
      - joy
      - positivity
      hypothesis: A punchline dashes the good feeling of its setup.
      proxies:
        level: lower
        final: lower
    turns_subjective:
      theory: incongruity
      series: subjectivity
      hypothesis: An objective account turns subjective.
      proxies:
        level: higher
        final: higher
    unsteady_sense:
      theory: incongruity
      series:
      - absurdity
      - hyperbole
      - contradiction
      - irony
      - surprise
      - odd_word
      - odd_ending
      - neutrality
      hypothesis: A joke swings between sense and nonsense.
      proxies:
        unrest: higher
    uneven_expectation:
      theory: incongruity
      series:
      - surprisal
      - entropy
      - semantic_shift
      hypothesis: A joke alternates between the expected and the unexpected.
      proxies:
        average_step: higher
    arousal:
      theory: relief
      series: arousal
      hypothesis: A joke stirs up energy to be released.
      proxies:
        level: higher
        final: higher
        last_step: higher
    tension:
      theory: relief
      series: tension
      hypothesis: A joke builds tension, and its punchline releases it.
      proxies:
        opening: higher
        shift: lower
        final: lower
        last_step: lower
    anger:
      theory: relief
      series: anger
      hypothesis: A joke lets out anger, which then fades.
      proxies:
        opening: higher
        shift: lower
        final: lower
        last_step: lower
    annoyance:
      theory: relief
      series: annoyance
      hypothesis: A joke lets out annoyance, which then fades.
      proxies:
        opening: higher
        shift: lower
        final: lower
        last_step: lower
    complaint:
      theory: relief
      series: complaint
      hypothesis: A joke airs a grievance, and then lets it go.
      proxies:
        opening: higher
        shift: lower
        final: lower
        last_step: lower
    sadness:
      theory: relief
      series: sadness
      hypothesis: Sadness fades as tension is released.
      proxies:
        level: lower
        final: lower
        last_step: lower
    disappointment:
      theory: relief
      series: disappointment
      hypothesis: Disappointment fades as tension is released.
      proxies:
        level: lower
        final: lower
        last_step: lower
    joy:
      theory: relief
      series: joy
      hypothesis: Joy grows as tension is released.
      proxies:
        level: higher
        final: higher
        last_step: higher
    optimism:
      theory: relief
      series: optimism
      hypothesis: Optimism grows as tension is released.
      proxies:
        level: higher
        final: higher
        last_step: higher
    positivity:
      theory: relief
      series: positivity
      hypothesis: The mood lifts as tension is released.
      proxies:
        level: higher
        final: higher
        last_step: higher
    taboo:
      theory: relief
      series: taboo
      hypothesis: A joke says what is otherwise not spoken of.
      proxies:
        level: higher
        final: higher
        last_step: higher
    adult_language:
      theory: relief
      series: adult_language
      hypothesis: A joke lets out talk of sex.
      proxies:
        level: higher
        final: higher
        last_step: higher
    confiding:
      theory: relief
      series: confiding
      hypothesis: A joke lets out feelings that are held back.
      proxies:
        level: higher
        final: higher
        last_step: higher
    hostility_let_out:
      theory: relief
      series:
      - offense
      - hate
      - disgust
      - embarrassment
      hypothesis: A joke lets out what manners hold back.
      proxies:
        level: higher
        final: higher
    unsteady_feeling:
      theory: relief
      series:
      - arousal
      - tension
      - anger
      - annoyance
      - complaint
      - sadness
      - disappointment
      - joy
      - optimism
      - positivity
      - taboo
      - adult_language
      - confiding
      hypothesis: Feeling builds up and is let go, and does not hold steady.
      proxies:
        unrest: higher
    curiosity:
      theory: surprise_disambiguation
      series: curiosity
      hypothesis: A joke's setup poses a puzzle, and its punchline answers it.
      proxies:
        opening: higher
        shift: lower
        final: lower
        last_step: lower
    confusion:
      theory: surprise_disambiguation
      series: confusion
      hypothesis: A joke confuses first, and then clears up.
      proxies:
        opening: higher
        shift: lower
        final: lower
        last_step: lower
    realisation:
      theory: surprise_disambiguation
      series: realisation
      hypothesis: A joke ends in a realisation.
      proxies:
        level: higher
        final: higher
        last_step: higher
    reinterpretation:
      theory: surprise_disambiguation
      series: reinterpretation
      hypothesis: A joke's punchline makes us read its setup anew.
      proxies:
        level: higher
        final: higher
        last_step: higher
    insinuation:
      theory: surprise_disambiguation
      series: insinuation
      hypothesis: A joke leaves its point for the listener to work out.
      proxies:
        level: higher
        final: higher
        last_step: higher
    local_surprise:
      theory: surprise_disambiguation
      series: local_surprise
      hypothesis: A punchline's word is odd among its neighbours, and fits the whole
        text.
      proxies:
        average: higher
        punchline_level: higher
        punchline_peak: higher
    sound_alike:
      theory: surprise_disambiguation
      series: sound_alike
      hypothesis: A pun's word sounds like one that fits its place better.
      proxies:
        average: higher
        punchline_level: higher
        punchline_peak: higher
    lexical_ambiguity:
      theory: surprise_disambiguation
      series: lexical_ambiguity
      hypothesis: A joke hinges on a word of many meanings.
      proxies:
        average: higher
        punchline_level: higher
        punchline_peak: higher
    morphosyntactic_ambiguity:
      theory: surprise_disambiguation
      series: morphosyntactic_ambiguity
      hypothesis: A joke hinges on a word that can be parsed in two ways.
      proxies:
        average: higher
        punchline_level: higher
        punchline_peak: higher
    rude_resolution:
      theory: surprise_disambiguation
      series:
      - offense
      - attack
      - adult_language
      hypothesis: The resolution gives a harmless setup a rude meaning.
      proxies:
        level: higher
        final: higher
    twist:
      theory: surprise_disambiguation
      series:
      - surprise
      - absurdity
      - odd_word
      - contradiction
      hypothesis: The resolution comes as a late twist.
      proxies:
        level: higher
        shift: higher
        final: higher
    unsteady_reading:
      theory: surprise_disambiguation
      series:
      - curiosity
      - confusion
      - realisation
      - reinterpretation
      - insinuation
      hypothesis: The reading of a joke keeps changing.
      proxies:
        unrest: higher
    uneven_ambiguity:
      theory: surprise_disambiguation
      series:
      - local_surprise
      - sound_alike
      - lexical_ambiguity
      - morphosyntactic_ambiguity
      hypothesis: A joke's ambiguity gathers in a few words.
      proxies:
        average_step: higher
    wrongness:
      theory: benign_violation
      series: wrongness
      hypothesis: A joke tells of something wrong.
      proxies:
        level: higher
        final: higher
        last_step: higher
    rule_breaking:
      theory: benign_violation
      series: rule_breaking
      hypothesis: A joke tells of a broken norm.
      proxies:
        level: higher
        final: higher
        last_step: higher
    disgust:
      theory: benign_violation
      series: disgust
      hypothesis: A joke touches on something disgusting.
      proxies:
        level: higher
        final: higher
        last_step: higher
    harmlessness:
      theory: benign_violation
      series: harmlessness
      hypothesis: In a joke, nobody is really hurt.
      proxies:
        level: higher
        final: higher
        last_step: higher
    disapproval:
      theory: benign_violation
      series: disapproval
      hypothesis: A joke does not condemn the wrong that it tells of.
      proxies:
        level: lower
        final: lower
        last_step: lower
    benign_violation:
      theory: benign_violation
      series: benign_violation
      hypothesis: A joke is wrong and harmless at once.
      proxies:
        level: higher
        final: higher
        last_step: higher
    violation:
      theory: benign_violation
      series:
      - offense
      - attack
      - taboo
      - embarrassment
      hypothesis: A joke threatens someone's dignity, or what is proper.
      proxies:
        level: higher
        final: higher
    safety:
      theory: benign_violation
      series:
      - tension
      - sadness
      - confiding
      hypothesis: 'A joke feels safe: nobody''s real distress is at stake.'
      proxies:
        level: lower
        final: lower
    distance:
      theory: benign_violation
      series: make_believe
      hypothesis: A violation is benign where it is only imagined.
      proxies:
        level: higher
        final: higher
    unsteady_judgement:
      theory: benign_violation
      series:
      - wrongness
      - rule_breaking
      - disgust
      - harmlessness
      - disapproval
      - benign_violation
      hypothesis: A joke swings between wrong and all right.
      proxies:
        unrest: higher
    two_domains:
      theory: script_opposition
      series: two_domains
      hypothesis: A joke holds two distant fields of life in mind at once.
      proxies:
        level: higher
        final: higher
        last_step: higher
    metaphor:
      theory: script_opposition
      series: metaphor
      hypothesis: A joke has a literal and a figurative reading.
      proxies:
        level: higher
        final: higher
        last_step: higher
    personification:
      theory: script_opposition
      series: personification
      hypothesis: A joke treats a thing or an animal as a person.
      proxies:
        level: higher
        final: higher
        last_step: higher
    make_believe:
      theory: script_opposition
      series: make_believe
      hypothesis: A joke opposes the real to the unreal.
      proxies:
        level: higher
        final: higher
        last_step: higher
    personal_story:
      theory: script_opposition
      series: personal_story
      hypothesis: A joke poses as a true story about its teller.
      proxies:
        level: higher
        final: higher
        last_step: higher
    subjectivity:
      theory: script_opposition
      series: subjectivity
      hypothesis: A joke gives a view, and not a report.
      proxies:
        level: higher
        final: higher
        last_step: higher
    formality:
      theory: script_opposition
      series: formality
      hypothesis: A joke is told in a playful, informal mode of speech.
      proxies:
        level: lower
        final: lower
        last_step: lower
    informativeness:
      theory: script_opposition
      series: informativeness
      hypothesis: A joke is not meant to inform.
      proxies:
        level: lower
        final: lower
        last_step: lower
    advice:
      theory: script_opposition
      series: advice
      hypothesis: A joke is not meant to advise.
      proxies:
        level: lower
        final: lower
        last_step: lower
    opposed_scripts:
      theory: script_opposition
      series:
      - adult_language
      - absurdity
      - foolishness
      - reinterpretation
      hypothesis: The second script is sexual, abnormal or stupid, and replaces the
        first.
      proxies:
        level: higher
        final: higher
    not_bona_fide:
      theory: script_opposition
      series:
      - irony
      - insinuation
      - hyperbole
      hypothesis: A joke does not mean just what it says.
      proxies:
        level: higher
        final: higher
    not_earnest:
      theory: script_opposition
      series: support
      hypothesis: A joke is not meant to comfort.
      proxies:
        level: lower
        final: lower
    unsteady_script:
      theory: script_opposition
      series:
      - two_domains
      - metaphor
      - personification
      - make_believe
      - personal_story
      - subjectivity
      - formality
      - informativeness
      - advice
      hypothesis: A joke switches between its scripts and modes of speech.
      proxies:
        unrest: higher
  meanings:
    final: the final level of SERIES
    last_step: the last step in SERIES
    level: the overall level of SERIES
    average: the average SERIES
    average_step: the average step in SERIES
    opening: the level of SERIES in the setup
    punchline_level: the level of SERIES in the ending
    punchline_peak: the peak of SERIES in the ending
    shift: the rise in SERIES over the ending
    unrest: the unsteadiness of SERIES
theories:
  names:
  - relief
ebm:
  max_bins: 64
  max_interaction_bins: 16
  interactions: 0
  outer_bags: 1
  inner_bags: 0
  learning_rate: 0.05
  validation_size: 0.15
  max_rounds: 2000
  early_stopping_rounds: 50
  early_stopping_tolerance: 0.0001
  max_leaves: 2
  min_samples_leaf: 4
  min_hessian: 0.0001
  smoothing_rounds: 500
  interaction_smoothing_rounds: 50
  greedy_ratio: 0.0
ensemble:
  method: stacked
  restarts: 8
extra: {}
benchmark:
  _target_: thinc_humor.models.benchmark.Roberta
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
executor:
  _target_: thinc_humor.tools.executor.Executor
folds: 0
ablation:
  drop:
    theories: []
    series: []
  only: []
  placebo: false
ablations:
  seeds: []
  series: {}
drop:
  theories: []
  series: []
sweep:
  trials: 0
  space: {}
  objective: dev/ensemble/average_precision
  storage: sqlite:///optuna.db
  prune: true
  worker: 0
  heartbeat: 10
transfer: {}
robustness: null
reception: null
report:
  examples: []
  format: svg
  brief: true
hardware:
  device: auto
  precision: fp32
seed: 0
name: null
mlflow_experiment: thinc-humor
