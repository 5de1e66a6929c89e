# Compares the full detector with: each theory excluded, each theory alone, each tool's series excluded, and the placebo.
defaults:
  - override /benchmark: none

ablations:
  seeds: ["${seed}"]
  # The one-pass tool replaces many tools, so its series are ablated in groups. The paper's groups come first.
  series:
    sentiment: [negativity, neutrality, positivity]
    emotion: [anger, joy, optimism, sadness]
    hostility: [offense, attack, hate]
    subjectivity: [subjectivity]
    adult_language: [adult_language]
    language_model: [token_probability, surprisal, entropy, local_surprise, semantic_shift, sound_alike]
    ambiguity: [lexical_ambiguity, morphosyntactic_ambiguity]
    point: [word_surprisal, misfit, rival_word, context_gain, closure]
    wordplay: [association, rereading, double_meaning, double_sound]
    further_concepts: [
      tension, confusion, realisation, surprise, curiosity, disgust, embarrassment, annoyance, disapproval,
      warmth, admiration, disappointment, arousal, dominance, absurdity, hyperbole, metaphor, wrongness,
      formality, informativeness, irony, complaint, boasting, advice, support, confiding, personal_story,
      group_target,
    ]
    self_supervised: [odd_word, odd_ending]
    model_labelled: [
      contempt, self_disparagement, foolishness, taboo, harmlessness, rule_breaking, benign_violation,
      personification, make_believe, two_domains, reinterpretation, contradiction, insinuation,
    ]
