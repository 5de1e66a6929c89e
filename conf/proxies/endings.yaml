# The hypotheses of `extended` for checks=true. Series are aggregated by word, so that a last word of several tokens is
# one step. Each concept also gets its step at the last word, and at the final punctuation mark, whose state summarizes
# the sentence. This requires tools.onepass.uniform=true, which appends such a mark to every text.
defaults: [extended, _self_]

calculators:
  closing_step: {function: final_step, log_odds: true}
  opening: {by_word: true}
  level: {by_word: true}
  shift: {by_word: true}
  last_step: {by_word: true}
  final: {by_word: true}
  average: {by_word: true}
  punchline_level: {by_word: true}
  punchline_peak: {by_word: true}

meanings:
  closing_step: the step in SERIES at the closing mark

hypotheses:
  offense: &rises
    proxies: {last_step: higher, closing_step: higher}
  attack: *rises
  hate: *rises
  group_target: *rises
  contempt: *rises
  dominance: *rises
  boasting: *rises
  foolishness: *rises
  embarrassment: *rises
  self_disparagement: *rises
  absurdity: *rises
  hyperbole: *rises
  contradiction: *rises
  irony: *rises
  surprise: *rises
  odd_word: *rises
  odd_ending: *rises
  joy: *rises
  optimism: *rises
  positivity: *rises
  complaint: *rises
  taboo: *rises
  adult_language: *rises
  realisation: *rises
  reinterpretation: *rises
  insinuation: *rises
  wrongness: *rises
  rule_breaking: *rises
  disgust: *rises
  harmlessness: *rises
  benign_violation: *rises
  two_domains: *rises
  metaphor: *rises
  personification: *rises
  make_believe: *rises
  warmth: &falls
    proxies: {last_step: lower, closing_step: lower}
  support: *falls
  admiration: *falls
  arousal: *falls
  tension: *falls
  anger: *falls
  annoyance: *falls
  sadness: *falls
  disappointment: *falls
  negativity: *falls
  curiosity: *falls
  disapproval: *falls
  informativeness: *falls
  advice: *falls
