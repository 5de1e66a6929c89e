# Six theories that share series, for accuracy and not for verdicts. Unlike in extended.yaml, some hypotheses have no
# source, and some directions were chosen with knowledge of SemEval's dev scores.
calculators:
  opening: {function: setup_level, log_odds: true}
  level: {function: average, log_odds: true}
  shift: {function: punchline_shift, log_odds: true}
  last_step: {function: final_step, log_odds: true}
  unrest: {function: average_step, log_odds: true}
  last_word: {function: final, by_word: true}
  last_words: {function: punchline_level, by_word: true}
  peak: {function: peak, by_word: true}
  total: {function: total, by_word: true}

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
  last_word: the SERIES of the last word
  last_words: the average SERIES of the last words
  peak: the highest SERIES of any word
  total: the total SERIES

hypotheses:
  offense:
    theory: superiority
    series: offense
    hypothesis: A joke offends someone, most of all in its punchline.
    proxies: &higher_overall {level: higher, final: higher, last_step: higher}
  attack:
    theory: superiority
    series: attack
    hypothesis: A joke is an attack on its target.
    proxies: *higher_overall
  hate:
    theory: superiority
    series: hate
    hypothesis: A joke vents hate for those seen as inferior.
    proxies: *higher_overall
  group_target:
    theory: superiority
    series: group_target
    hypothesis: A joke's butt is a group, and not one person.
    proxies: *higher_overall
  contempt:
    theory: superiority
    series: contempt
    hypothesis: A joke looks down on someone.
    proxies: *higher_overall
  dominance:
    theory: superiority
    series: dominance
    hypothesis: The teller of a joke is in control.
    proxies: *higher_overall
  boasting:
    theory: superiority
    series: boasting
    hypothesis: The teller of a joke raises their own standing.
    proxies: *higher_overall
  foolishness:
    theory: superiority
    series: foolishness
    hypothesis: A joke shows someone being foolish.
    proxies: *higher_overall
  embarrassment:
    theory: superiority
    series: embarrassment
    hypothesis: A joke shows someone losing face.
    proxies: *higher_overall
  self_disparagement:
    theory: superiority
    series: self_disparagement
    hypothesis: The teller of a joke can be its butt.
    proxies: *higher_overall
  negativity:
    theory: superiority
    series: negativity
    hypothesis: A joke ends badly for someone.
    proxies: *higher_overall
  warmth:
    theory: superiority
    series: warmth
    hypothesis: A joke shows no warmth for its target.
    proxies: &lower_overall {level: lower, final: lower, last_step: lower}
  support:
    theory: superiority
    series: support
    hypothesis: A joke offers nobody support.
    proxies: *lower_overall
  admiration:
    theory: superiority
    series: admiration
    hypothesis: A joke admires nobody.
    proxies: *lower_overall
  scorn:
    theory: superiority
    series: [disapproval, annoyance, anger, disgust]
    hypothesis: A joke passes judgement on its target.
    proxies: &higher_level {level: higher, final: higher}
  unsteady_standing:
    theory: superiority
    series: [offense, attack, hate, group_target, contempt, dominance, boasting, foolishness, embarrassment,
      self_disparagement, negativity, warmth, support, admiration]
    hypothesis: Who is up and who is down changes as a joke goes on.
    proxies: &more_variable {unrest: higher}

  absurdity:
    theory: incongruity
    series: absurdity
    hypothesis: A joke goes against common sense.
    proxies: *higher_overall
  hyperbole:
    theory: incongruity
    series: hyperbole
    hypothesis: A joke exaggerates.
    proxies: *higher_overall
  contradiction:
    theory: incongruity
    series: contradiction
    hypothesis: A joke's ending contradicts its opening.
    proxies: *higher_overall
  irony:
    theory: incongruity
    series: irony
    hypothesis: A joke says one thing and means another.
    proxies: *higher_overall
  surprise:
    theory: incongruity
    series: surprise
    hypothesis: A joke tells of something surprising.
    proxies: *higher_overall
  odd_word:
    theory: incongruity
    series: odd_word
    hypothesis: A joke has a word that does not belong.
    proxies: *higher_overall
  odd_ending:
    theory: incongruity
    series: odd_ending
    hypothesis: A joke's ending seems to come from another text.
    proxies: *higher_overall
  neutrality:
    theory: incongruity
    series: neutrality
    hypothesis: A joke breaks out of a neutral tone.
    proxies: *lower_overall
  surprisal:
    theory: incongruity
    series: surprisal
    hypothesis: A joke's words are improbable, most of all in its punchline.
    # No `final`: the last token's value would mostly indicate whether it is a period.
    proxies: &higher_tokens {average: higher, punchline_level: higher, punchline_peak: higher}
  entropy:
    theory: incongruity
    series: entropy
    hypothesis: A joke's setup raises a firm expectation.
    proxies: &lower_tokens {average: lower, punchline_level: lower, punchline_peak: lower}
  semantic_shift:
    theory: incongruity
    series: semantic_shift
    hypothesis: A joke's punchline moves away from the topic of its setup.
    proxies: *higher_tokens
  mood_darkens:
    theory: incongruity
    series: [anger, sadness, negativity]
    hypothesis: A punchline turns a light setup dark.
    proxies: &higher_shift {level: higher, shift: higher, final: higher}
  mood_drops:
    theory: incongruity
    series: [optimism, joy, positivity]
    hypothesis: A punchline dashes the good feeling of its setup.
    proxies: &lower_level {level: lower, final: lower}
  turns_subjective:
    theory: incongruity
    series: subjectivity
    hypothesis: An objective account turns subjective.
    proxies: *higher_level
  unsteady_sense:
    theory: incongruity
    series: [absurdity, hyperbole, contradiction, irony, surprise, odd_word, odd_ending, neutrality]
    hypothesis: A joke swings between sense and nonsense.
    proxies: *more_variable
  uneven_expectation:
    theory: incongruity
    series: [surprisal, entropy, semantic_shift]
    hypothesis: A joke alternates between the expected and the unexpected.
    proxies: &larger_steps {average_step: higher}

  arousal:
    theory: relief
    series: arousal
    hypothesis: A joke stirs up energy to be released.
    proxies: *higher_overall
  tension:
    theory: relief
    series: tension
    hypothesis: A joke builds tension, and its punchline releases it.
    proxies: &high_then_low {opening: higher, shift: lower, final: lower, last_step: lower}
  anger:
    theory: relief
    series: anger
    hypothesis: A joke lets out anger, which then fades.
    proxies: *high_then_low
  annoyance:
    theory: relief
    series: annoyance
    hypothesis: A joke lets out annoyance, which then fades.
    proxies: *high_then_low
  complaint:
    theory: relief
    series: complaint
    hypothesis: A joke airs a grievance, and then lets it go.
    proxies: *high_then_low
  sadness:
    theory: relief
    series: sadness
    hypothesis: Sadness fades as tension is released.
    proxies: *lower_overall
  disappointment:
    theory: relief
    series: disappointment
    hypothesis: Disappointment fades as tension is released.
    proxies: *lower_overall
  joy:
    theory: relief
    series: joy
    hypothesis: Joy grows as tension is released.
    proxies: *higher_overall
  optimism:
    theory: relief
    series: optimism
    hypothesis: Optimism grows as tension is released.
    proxies: *higher_overall
  positivity:
    theory: relief
    series: positivity
    hypothesis: The mood lifts as tension is released.
    proxies: *higher_overall
  taboo:
    theory: relief
    series: taboo
    hypothesis: A joke says what is otherwise not spoken of.
    proxies: *higher_overall
  adult_language:
    theory: relief
    series: adult_language
    hypothesis: A joke lets out talk of sex.
    proxies: *higher_overall
  confiding:
    theory: relief
    series: confiding
    hypothesis: A joke lets out feelings that are held back.
    proxies: *higher_overall
  hostility_let_out:
    theory: relief
    series: [offense, hate, disgust, embarrassment]
    hypothesis: A joke lets out what manners hold back.
    proxies: *higher_level
  unsteady_feeling:
    theory: relief
    series: [arousal, tension, anger, annoyance, complaint, sadness, disappointment, joy, optimism,
      positivity, taboo, adult_language, confiding]
    hypothesis: Feeling builds up and is let go, and does not hold steady.
    proxies: *more_variable

  curiosity:
    theory: surprise_disambiguation
    series: curiosity
    hypothesis: A joke's setup poses a puzzle, and its punchline answers it.
    proxies: *high_then_low
  confusion:
    theory: surprise_disambiguation
    series: confusion
    hypothesis: A joke confuses first, and then clears up.
    proxies: *high_then_low
  realisation:
    theory: surprise_disambiguation
    series: realisation
    hypothesis: A joke ends in a realisation.
    proxies: *higher_overall
  reinterpretation:
    theory: surprise_disambiguation
    series: reinterpretation
    hypothesis: A joke's punchline makes us read its setup anew.
    proxies: *higher_overall
  insinuation:
    theory: surprise_disambiguation
    series: insinuation
    hypothesis: A joke leaves its point for the listener to work out.
    proxies: *higher_overall
  local_surprise:
    theory: surprise_disambiguation
    series: local_surprise
    hypothesis: A punchline's word is odd among its neighbours, and fits the whole text.
    proxies: *higher_tokens
  sound_alike:
    theory: surprise_disambiguation
    series: sound_alike
    hypothesis: A pun's word sounds like one that fits its place better.
    proxies: *higher_tokens
  lexical_ambiguity:
    theory: surprise_disambiguation
    series: lexical_ambiguity
    hypothesis: A joke hinges on a word of many meanings.
    proxies: *higher_tokens
  morphosyntactic_ambiguity:
    theory: surprise_disambiguation
    series: morphosyntactic_ambiguity
    hypothesis: A joke hinges on a word that can be parsed in two ways.
    proxies: *higher_tokens
  rude_resolution:
    theory: surprise_disambiguation
    series: [offense, attack, adult_language]
    hypothesis: The resolution gives a harmless setup a rude meaning.
    proxies: *higher_level
  twist:
    theory: surprise_disambiguation
    series: [surprise, absurdity, odd_word, contradiction]
    hypothesis: The resolution comes as a late twist.
    proxies: *higher_shift
  unsteady_reading:
    theory: surprise_disambiguation
    series: [curiosity, confusion, realisation, reinterpretation, insinuation]
    hypothesis: The reading of a joke keeps changing.
    proxies: *more_variable
  uneven_ambiguity:
    theory: surprise_disambiguation
    series: [local_surprise, sound_alike, lexical_ambiguity, morphosyntactic_ambiguity]
    hypothesis: A joke's ambiguity gathers in a few words.
    proxies: *larger_steps

  wrongness:
    theory: benign_violation
    series: wrongness
    hypothesis: A joke tells of something wrong.
    proxies: *higher_overall
  rule_breaking:
    theory: benign_violation
    series: rule_breaking
    hypothesis: A joke tells of a broken norm.
    proxies: *higher_overall
  disgust:
    theory: benign_violation
    series: disgust
    hypothesis: A joke touches on something disgusting.
    proxies: *higher_overall
  harmlessness:
    theory: benign_violation
    series: harmlessness
    hypothesis: In a joke, nobody is really hurt.
    proxies: *higher_overall
  disapproval:
    theory: benign_violation
    series: disapproval
    hypothesis: A joke does not condemn the wrong that it tells of.
    proxies: *lower_overall
  benign_violation:
    theory: benign_violation
    series: benign_violation
    hypothesis: A joke is wrong and harmless at once.
    proxies: *higher_overall
  violation:
    theory: benign_violation
    series: [offense, attack, taboo, embarrassment]
    hypothesis: A joke threatens someone's dignity, or what is proper.
    proxies: *higher_level
  safety:
    theory: benign_violation
    series: [tension, sadness, confiding]
    hypothesis: "A joke feels safe: nobody's real distress is at stake."
    proxies: *lower_level
  distance:
    theory: benign_violation
    series: make_believe
    hypothesis: A violation is benign where it is only imagined.
    proxies: *higher_level
  unsteady_judgement:
    theory: benign_violation
    series: [wrongness, rule_breaking, disgust, harmlessness, disapproval, benign_violation]
    hypothesis: A joke swings between wrong and all right.
    proxies: *more_variable

  two_domains:
    theory: script_opposition
    series: two_domains
    hypothesis: A joke holds two distant fields of life in mind at once.
    proxies: *higher_overall
  metaphor:
    theory: script_opposition
    series: metaphor
    hypothesis: A joke has a literal and a figurative reading.
    proxies: *higher_overall
  personification:
    theory: script_opposition
    series: personification
    hypothesis: A joke treats a thing or an animal as a person.
    proxies: *higher_overall
  make_believe:
    theory: script_opposition
    series: make_believe
    hypothesis: A joke opposes the real to the unreal.
    proxies: *higher_overall
  personal_story:
    theory: script_opposition
    series: personal_story
    hypothesis: A joke poses as a true story about its teller.
    proxies: *higher_overall
  subjectivity:
    theory: script_opposition
    series: subjectivity
    hypothesis: A joke gives a view, and not a report.
    proxies: *higher_overall
  formality:
    theory: script_opposition
    series: formality
    hypothesis: A joke is told in a playful, informal mode of speech.
    proxies: *lower_overall
  informativeness:
    theory: script_opposition
    series: informativeness
    hypothesis: A joke is not meant to inform.
    proxies: *lower_overall
  advice:
    theory: script_opposition
    series: advice
    hypothesis: A joke is not meant to advise.
    proxies: *lower_overall
  opposed_scripts:
    theory: script_opposition
    series: [adult_language, absurdity, foolishness, reinterpretation]
    hypothesis: The second script is sexual, abnormal or stupid, and replaces the first.
    proxies: *higher_level
  not_bona_fide:
    theory: script_opposition
    series: [irony, insinuation, hyperbole]
    hypothesis: A joke does not mean just what it says.
    proxies: *higher_level
  not_earnest:
    theory: script_opposition
    series: support
    hypothesis: A joke is not meant to comfort.
    proxies: *lower_level
  unsteady_script:
    theory: script_opposition
    series: [two_domains, metaphor, personification, make_believe, personal_story, subjectivity, formality,
      informativeness, advice]
    hypothesis: A joke switches between its scripts and modes of speech.
    proxies: *more_variable

  # The hypotheses of extended.yaml on the punchline and on wordplay.
  unexpected_word:
    theory: incongruity
    series: [word_surprisal, misfit, rival_word]
    hypothesis: A joke ends on a word that nobody would have guessed.
    proxies: &higher_last_words {last_word: higher, last_words: higher, peak: higher}
  context_gain:
    theory: surprise_disambiguation
    series: context_gain
    hypothesis: A punchline follows from its setup.
    proxies: {<<: *higher_last_words, total: higher}
  wordplay:
    theory: surprise_disambiguation
    series: [association, rereading, double_meaning, double_sound]
    hypothesis: A punchline picks up a word of its setup, or gives one a second sense or sound.
    proxies: *higher_last_words
  closure:
    theory: script_opposition
    series: closure
    hypothesis: A joke stops at its punchline, with nothing left to say.
    proxies: {last_word: higher}
