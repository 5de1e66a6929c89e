# Six theories with disjoint series. A hypothesis is included only if its source states it, and a series only if a
# source mentions its construct. The manual lists the sources, and the choices between conflicting claims.
# A proxy is named SERIES_CALCULATOR. Its direction says whether it should be higher or lower in a joke.
calculators: # Each stops at the last word, so that trailing punctuation cannot predict the label.
  opening: {function: setup_level, log_odds: true, to_last_word: true}
  level: {function: average, log_odds: true, to_last_word: true}
  shift: {function: punchline_shift, log_odds: true, to_last_word: true}
  last_step: {function: final_step, log_odds: true, to_last_word: true}
  final: {function: final, to_last_word: true}
  average: {function: average, to_last_word: true}
  punchline_level: {function: punchline_level, to_last_word: true}
  punchline_peak: {function: punchline_peak, to_last_word: true}
  last_word: {function: final, by_word: true}
  last_words: {function: punchline_level, by_word: true}
  peak: {function: peak, by_word: true}
  total: {function: total, by_word: true}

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

hypotheses:
  # Superiority. Hobbes's glory is "sudden", so disparagement is present and peaks at the end.
  offense:
    theory: superiority
    series: offense
    hypothesis: A joke offends someone, most of all in its punchline.
    source: Aristotle, Nicomachean Ethics IV.8
    proxies: &higher_and_rising {level: higher, final: higher, shift: higher, last_step: higher}
  attack:
    theory: superiority
    series: attack
    hypothesis: A joke is an attack on its target.
    source: Gruner (1997)
    proxies: *higher_and_rising
  hate:
    theory: superiority
    series: hate
    hypothesis: A joke vents hate for those seen as inferior.
    source: Descartes (1649), article 178
    proxies: *higher_and_rising
  group_target:
    theory: superiority
    series: group_target
    hypothesis: A joke's butt is a group that the teller is not part of.
    source: Wolff, Smith and Murray (1934)
    proxies: &higher_level {level: higher, final: higher}
  contempt:
    theory: superiority
    series: contempt
    hypothesis: A joke looks down on someone.
    source: Hobbes (1651), chapter 6
    proxies: *higher_and_rising
  dominance:
    theory: superiority
    series: dominance
    hypothesis: A joke has a winner, and its teller is on that side.
    source: Gruner (1997)
    proxies: *higher_and_rising
  boasting:
    theory: superiority
    series: boasting
    hypothesis: The teller of a joke raises their own standing.
    source: Hobbes (1651), chapter 6
    proxies: *higher_and_rising
  foolishness:
    theory: superiority
    series: foolishness
    hypothesis: A joke shows someone being foolish.
    source: Plato, Philebus 48 to 50
    proxies: *higher_and_rising
  embarrassment:
    theory: superiority
    series: embarrassment
    hypothesis: A joke shows someone losing face.
    source: Bain (1859)
    proxies: *higher_and_rising
  self_disparagement:
    theory: superiority
    series: self_disparagement
    hypothesis: The teller of a joke laughs at their own past follies.
    source: Hobbes (1650), chapter 9
    proxies: *higher_and_rising
  warmth:
    theory: superiority
    series: warmth
    hypothesis: A joke shows no warmth for its target.
    source: Bergson (1900), chapter 1
    proxies: &lower_level {level: lower, final: lower}
  support:
    theory: superiority
    series: support
    hypothesis: A joke offers nobody pity or comfort.
    source: Bergson (1900), chapter 1
    proxies: *lower_level
  admiration:
    theory: superiority
    series: admiration
    hypothesis: A joke admires nobody.
    source: Aristotle, Poetics 5
    proxies: *lower_level

  # Incongruity. Kant's expectation is built up first, and then "suddenly" comes to nothing.
  absurdity:
    theory: incongruity
    series: absurdity
    hypothesis: A joke goes against common sense.
    source: Kant (1790), section 54
    proxies: *higher_and_rising
  hyperbole:
    theory: incongruity
    series: hyperbole
    hypothesis: A joke puts things out of proportion.
    source: Beattie (1776)
    proxies: *higher_level
  contradiction:
    theory: incongruity
    series: contradiction
    hypothesis: A joke's ending contradicts its opening.
    source: Kierkegaard (1846)
    proxies: *higher_and_rising
  irony:
    theory: incongruity
    series: irony
    hypothesis: A joke says one thing and means another.
    source: Schopenhauer (1844), chapter 8
    proxies: *higher_level
  surprise:
    theory: incongruity
    series: surprise
    hypothesis: A joke ends in something surprising.
    source: Schopenhauer (1844), chapter 8
    proxies: &rising_at_end {final: higher, shift: higher, last_step: higher}
  odd_word:
    theory: incongruity
    series: odd_word
    hypothesis: A joke has a word that does not belong.
    source: Beattie (1776)
    proxies: *higher_and_rising
  odd_ending:
    theory: incongruity
    series: odd_ending
    hypothesis: A joke's ending seems to come from another text.
    source: Beattie (1776)
    proxies: *rising_at_end
  surprisal:
    theory: incongruity
    series: surprisal
    hypothesis: The words of a punchline are improbable.
    source: Nerhardt (1970)
    proxies: &higher_in_punchline {punchline_level: higher, punchline_peak: higher}
  entropy:
    theory: incongruity
    series: entropy
    hypothesis: A joke's setup raises a firm expectation of its ending.
    source: Kant (1790), section 54
    proxies: {punchline_level: lower, punchline_peak: lower}
  semantic_shift:
    theory: incongruity
    series: semantic_shift
    hypothesis: A joke's punchline moves away from the topic of its setup.
    source: Beattie (1776)
    proxies: *higher_in_punchline
  word_surprisal:
    theory: incongruity
    series: word_surprisal
    hypothesis: A joke ends on a word that nobody would have guessed.
    source: Nerhardt (1970)
    proxies: &higher_last_words {last_word: higher, last_words: higher, peak: higher}
  misfit:
    theory: incongruity
    series: misfit
    hypothesis: A punchline's word is less likely in its place than anywhere else.
    source: Beattie (1776)
    proxies: *higher_last_words
  rival_word:
    theory: incongruity
    series: rival_word
    hypothesis: A punchline comes where another word was firmly expected.
    source: Kant (1790), section 54
    proxies: *higher_last_words

  # Relief. An emotion is aroused and then released, or an inhibition is lifted. Either gives pleasure.
  arousal:
    theory: relief
    series: arousal
    hypothesis: A joke stirs up energy, and its punchline discharges it.
    source: Spencer (1860)
    proxies: &high_then_low {opening: higher, shift: lower, last_step: lower}
  tension:
    theory: relief
    series: tension
    hypothesis: A joke builds tension, and its punchline releases it.
    source: Spencer (1860); Shurcliff (1968)
    proxies: *high_then_low
  anger:
    theory: relief
    series: anger
    hypothesis: A joke calls up anger, and then spares us it.
    source: Freud (1905), chapter 7
    proxies: *high_then_low
  annoyance:
    theory: relief
    series: annoyance
    hypothesis: A joke calls up annoyance, and then spares us it.
    source: Freud (1905), chapter 7
    proxies: *high_then_low
  sadness:
    theory: relief
    series: sadness
    hypothesis: A joke calls up sadness, and then spares us it.
    source: Freud (1905), chapter 7
    proxies: *high_then_low
  disappointment:
    theory: relief
    series: disappointment
    hypothesis: A joke tells of a setback, and then waves it away.
    source: Freud (1927)
    proxies: *high_then_low
  negativity:
    theory: relief
    series: negativity
    hypothesis: A joke starts out unpleasant, and then lets up.
    source: Freud (1927)
    proxies: *high_then_low
  joy:
    theory: relief
    series: joy
    hypothesis: A joke ends in the pleasure of release.
    source: Freud (1905), chapter 4
    proxies: *rising_at_end
  optimism:
    theory: relief
    series: optimism
    hypothesis: A joke ends by saying that the world is not so dangerous.
    source: Freud (1927)
    proxies: *rising_at_end
  positivity:
    theory: relief
    series: positivity
    hypothesis: The mood lifts at a joke's end.
    source: Spencer (1860)
    proxies: *rising_at_end
  complaint:
    theory: relief
    series: complaint
    hypothesis: A joke airs a grievance that could not be aired in earnest.
    source: Freud (1905), chapter 3
    proxies: *higher_level
  taboo:
    theory: relief
    series: taboo
    hypothesis: A joke says what is otherwise not spoken of.
    source: Freud (1905), chapter 3
    proxies: *higher_level
  adult_language:
    theory: relief
    series: adult_language
    hypothesis: A joke lets out talk of sex.
    source: Freud (1905), chapter 3
    proxies: *higher_level

  # Surprise disambiguation. The punchline does not fit the obvious reading, and a hidden one resolves it.
  curiosity:
    theory: surprise_disambiguation
    series: curiosity
    hypothesis: A joke's setup poses a puzzle, and its punchline answers it.
    source: Shultz (1976)
    proxies: *high_then_low
  confusion:
    theory: surprise_disambiguation
    series: confusion
    hypothesis: A punchline is puzzling at first.
    source: Suls (1972)
    proxies: *higher_in_punchline
  realisation:
    theory: surprise_disambiguation
    series: realisation
    hypothesis: A joke ends in a realisation.
    source: Suls (1972)
    proxies: *rising_at_end
  reinterpretation:
    theory: surprise_disambiguation
    series: reinterpretation
    hypothesis: A joke's punchline makes us read its setup anew.
    source: Ritchie (1999)
    proxies: *rising_at_end
  insinuation:
    theory: surprise_disambiguation
    series: insinuation
    hypothesis: A joke leaves its point for the listener to work out.
    source: Suls (1972)
    proxies: *higher_level
  local_surprise:
    theory: surprise_disambiguation
    series: local_surprise
    hypothesis: A punchline's word is odd among its neighbours, and fits the whole text.
    source: He, Peng and Liang (2019)
    proxies: *higher_in_punchline
  sound_alike:
    theory: surprise_disambiguation
    series: sound_alike
    hypothesis: A joke hinges on a word that sounds like another.
    source: Shultz (1976)
    # The ambiguous word can occur in the setup or in the punchline.
    proxies: &higher_anywhere {average: higher, punchline_peak: higher}
  lexical_ambiguity:
    theory: surprise_disambiguation
    series: lexical_ambiguity
    hypothesis: A joke hinges on a word of many meanings.
    source: Shultz (1976)
    proxies: *higher_anywhere
  morphosyntactic_ambiguity:
    theory: surprise_disambiguation
    series: morphosyntactic_ambiguity
    hypothesis: A joke hinges on a word that can be parsed in two ways.
    source: Shultz (1976)
    proxies: *higher_anywhere
  context_gain:
    theory: surprise_disambiguation
    series: context_gain
    hypothesis: A punchline follows from its setup.
    source: Suls (1972)
    proxies: {total: higher, last_word: higher, last_words: higher, peak: higher}
  association:
    theory: surprise_disambiguation
    series: association
    hypothesis: A punchline picks up a word of its setup.
    source: Suls (1972)
    proxies: *higher_last_words
  rereading:
    theory: surprise_disambiguation
    series: rereading
    hypothesis: A punchline gives a word of the setup another sense.
    source: Ritchie (1999)
    proxies: *higher_last_words
  double_meaning:
    theory: surprise_disambiguation
    series: double_meaning
    hypothesis: A joke supports two senses of one word.
    source: Kao, Levy and Goodman (2016)
    proxies: *higher_last_words
  double_sound:
    theory: surprise_disambiguation
    series: double_sound
    hypothesis: A joke supports both a word and one that sounds like it.
    source: Kao, Levy and Goodman (2016); He, Peng and Liang (2019)
    proxies: *higher_last_words

  # Benign violation. The two appraisals are simultaneous, so the theory predicts no order.
  wrongness:
    theory: benign_violation
    series: wrongness
    hypothesis: A joke tells of something wrong.
    source: Veatch (1998); McGraw and Warren (2010)
    proxies: *higher_level
  rule_breaking:
    theory: benign_violation
    series: rule_breaking
    hypothesis: A joke tells of a broken norm.
    source: McGraw and Warren (2010)
    proxies: *higher_level
  disgust:
    theory: benign_violation
    series: disgust
    hypothesis: A joke disgusts while it amuses.
    source: McGraw and Warren (2010)
    proxies: *higher_level
  harmlessness:
    theory: benign_violation
    series: harmlessness
    hypothesis: In a joke, nobody is really hurt.
    source: McGraw and Warren (2010)
    proxies: *higher_level
  disapproval:
    theory: benign_violation
    series: disapproval
    hypothesis: A joke does not condemn the wrong that it tells of.
    source: Veatch (1998)
    proxies: *lower_level
  benign_violation:
    theory: benign_violation
    series: benign_violation
    hypothesis: A joke is wrong and harmless at once.
    source: McGraw and Warren (2010)
    proxies: *higher_level

  # Script opposition. A trigger switches to a second script, in non-bona-fide communication.
  two_domains:
    theory: script_opposition
    series: two_domains
    hypothesis: A joke fits two distant fields of life at once.
    source: Raskin (1985), chapter 4
    proxies: *higher_and_rising
  metaphor:
    theory: script_opposition
    series: metaphor
    hypothesis: A joke has a literal and a figurative reading.
    source: Attardo (1994)
    proxies: *higher_and_rising
  personification:
    theory: script_opposition
    series: personification
    hypothesis: A joke opposes the possible to the impossible, such as a thing that talks.
    source: Raskin (1985), chapter 4
    proxies: *higher_and_rising
  make_believe:
    theory: script_opposition
    series: make_believe
    hypothesis: A joke opposes the real to the unreal.
    source: Raskin (1985), chapter 4
    proxies: *higher_and_rising
  closure:
    theory: script_opposition
    series: closure
    hypothesis: A joke stops at its punchline, with nothing left to say.
    source: Attardo (1994)
    proxies: {last_word: higher}
  informativeness:
    theory: script_opposition
    series: informativeness
    hypothesis: A joke is not meant to inform.
    source: Raskin (1985), chapter 4
    proxies: *lower_level
  advice:
    theory: script_opposition
    series: advice
    hypothesis: A joke is not meant to advise.
    source: Raskin (1985), chapter 4
    proxies: *lower_level
