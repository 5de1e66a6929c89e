# The training config of `thinc-humor heads`.
defaults:
  - heads_schema
  - dataset/concepts@recipe.corpora.advice: advice
  - dataset/concepts@recipe.corpora.bragging: bragging
  - dataset/concepts@recipe.corpora.complaints: complaints
  - dataset/concepts@recipe.corpora.comve: comve
  - dataset/concepts@recipe.corpora.dynahate: dynahate
  - dataset/concepts@recipe.corpora.emobank: emobank
  - dataset/concepts@recipe.corpora.ethics: ethics
  - dataset/concepts@recipe.corpora.goemotions: goemotions
  - dataset/concepts@recipe.corpora.hypo: hypo
  - dataset/concepts@recipe.corpora.hypo_l: hypo_l
  - dataset/concepts@recipe.corpora.moral_stories: moral_stories
  - dataset/concepts@recipe.corpora.offmychest: offmychest
  - dataset/concepts@recipe.corpora.olid: olid
  - dataset/concepts@recipe.corpora.sbic: sbic
  - dataset/concepts@recipe.corpora.semeval_sentiment: semeval_sentiment
  - dataset/concepts@recipe.corpora.squinky: squinky
  - dataset/concepts@recipe.corpora.subjectivity: subjectivity
  - dataset/concepts@recipe.corpora.trac_aggression: trac_aggression
  - dataset/concepts@recipe.corpora.tweeteval_emotion: tweeteval_emotion
  - dataset/concepts@recipe.corpora.tweeteval_hate: tweeteval_hate
  - dataset/concepts@recipe.corpora.tweeteval_irony: tweeteval_irony
  - dataset/concepts@recipe.corpora.tweeteval_offensive: tweeteval_offensive
  - dataset/concepts@recipe.corpora.tweeteval_sentiment: tweeteval_sentiment
  - dataset/concepts@recipe.corpora.written: written
  - dataset/concepts@recipe.treebank: ud_ewt
  - dataset@recipe.humor.semeval: semeval
  - dataset@recipe.humor.sample: sample
  - dataset@recipe.humor.pun_of_the_day: pun_of_the_day
  - dataset@recipe.humor.unfun: unfun
  - dataset@recipe.humor.humicroedit: humicroedit
  - dataset/parts@recipe.humor.reddit_jokes: reddit_jokes
  - dataset/parts@recipe.humor.written_pairs: written_pairs
  - dataset/parts@recipe.humor.fresh_pairs: fresh_pairs
  - dataset/parts@recipe.humor.everyday: everyday
  - common
  - _self_

output: heads

recipe:
  model: HuggingFaceTB/SmolLM2-135M
  revision: 93efa2f097d58c2a74874c7e644dbc9b0cee75a2
  layers: [14, 18, 22]
  pooling: {prior_tokens: 16, decay: 0.8}
  wordnet: /usr/share/wordnet
  cmudict: /usr/share/pocketsphinx/model/en-us/cmudict-en-us.dict
  products:
    benign_violation: [rule_breaking, harmlessness]
  concepts:
    # The concepts of the THInC paper.
    offense: {corpora: [tweeteval_offensive], per_class: 10000, official_test: true, tolerance: 0}
    attack: {corpora: [trac_aggression], per_class: 2500}
    hate: {corpora: [dynahate, tweeteval_hate], per_class: 2500, tolerance: 0}
    sentiment:
      corpora: [semeval_sentiment, tweeteval_sentiment]
      series: [negativity, neutrality, positivity]
      per_class: 4000
      official_test: true
    emotion: {corpora: [tweeteval_emotion], series: [anger, joy, optimism, sadness], official_test: true}
    subjectivity: {corpora: [subjectivity], per_class: 1200}
    # The only human-labelled corpus of lewdness contains many jokes, so it is used only to score this head.
    adult_language:
      corpora: [goemotions, tweeteval_offensive, tweeteval_hate]
      test: sbic
      words: >-
        sex sexy sexual(?:ly)? porn\w* nudes? naked horny erotic kinky? fetish\w* orgasms? orgy masturbat\w+
        jerk(?:ing)?\soff blow\s?jobs? hand\s?jobs? anal cum semen sperm condoms? dildos? vibrators? viagra
        erections? boners? penis(?:es)? dicks? cocks? testicles? vaginas? pussy clit\w* boobs? boobies tits
        titties nipples? threesomes? foreplay virgins? virginity strippers? hookers? prostitutes? brothels?
        milfs? panties genitals? get(?:ting)?\slaid sle(?:ep|eping|pt)\swith fuck(?:ed)?\s(?:her|him|me)

    # Human-labelled.
    tension: {corpora: [goemotions], reading: {label: emotions, any_of: [14, 19]}, per_class: 1000}  # fear, nervousness
    confusion: {corpora: [goemotions], reading: {label: emotions, any_of: [6]}, per_class: 1000}  # confusion
    realisation: {corpora: [goemotions], reading: {label: emotions, any_of: [22]}, per_class: 1000}  # realization
    surprise: {corpora: [goemotions], reading: {label: emotions, any_of: [26]}, per_class: 1000}  # surprise
    curiosity: {corpora: [goemotions], reading: {label: emotions, any_of: [7]}, per_class: 1000}  # curiosity
    disgust: {corpora: [goemotions], reading: {label: emotions, any_of: [11]}, per_class: 1000}  # disgust
    embarrassment: {corpora: [goemotions], reading: {label: emotions, any_of: [12]}, per_class: 1000}  # embarrassment
    annoyance: {corpora: [goemotions], reading: {label: emotions, any_of: [3]}, per_class: 1000}  # annoyance
    disapproval: {corpora: [goemotions], reading: {label: emotions, any_of: [10]}, per_class: 1000}  # disapproval
    warmth: {corpora: [goemotions], reading: {label: emotions, any_of: [5, 18]}, per_class: 1000}  # caring, love
    admiration: {corpora: [goemotions], reading: {label: emotions, any_of: [0]}, per_class: 1000}  # admiration
    disappointment: {corpora: [goemotions], reading: {label: emotions, any_of: [9]}, per_class: 1000}  # disappointment
    arousal: {corpora: [emobank], reading: {label: A, ranges: [[1, 2.8], [3.3, 5]]}}
    dominance: {corpora: [emobank], reading: {label: D, ranges: [[1, 2.89], [3.25, 5]]}}
    absurdity: {corpora: [comve], per_class: 10000}
    hyperbole: {corpora: [hypo, hypo_l]}
    metaphor: {corpora: [hypo_l], reading: {label: Metaphor}}
    wrongness: {corpora: [moral_stories, ethics], per_class: 2500, tolerance: 0}
    formality: {corpora: [squinky], reading: {label: Formality, ranges: [[1, 3], [5, 7]]}, per_class: 1000}
    informativeness: {corpora: [squinky], reading: {label: Informativeness, ranges: [[1, 3.8], [5.4, 7]]}, per_class: 1000}
    irony: {corpora: [tweeteval_irony], official_test: true}
    complaint: {corpora: [complaints], per_class: 800}
    boasting: {corpora: [bragging], per_class: 600}
    advice: {corpora: [advice], per_class: 1200}
    support: {corpora: [offmychest], reading: {label: Emo_support}, per_class: 1200}
    confiding: {corpora: [offmychest], reading: {label: Emotional_disclosure}, per_class: 1200}
    personal_story: {corpora: [offmychest], reading: {label: Information_disclosure}, per_class: 1200}
    group_target: {corpora: [olid]}

    # Self-supervised.
    odd_word: {corpora: [emobank, offmychest], reading: {label: null}, corruption: swap, per_class: 3000}
    odd_ending: {corpora: [emobank, goemotions], reading: {label: null}, corruption: splice, per_class: 5000}

    # Model-written and model-labelled.
    contempt: {corpora: [written], reading: {where: {file: contempt.csv}}}
    self_disparagement: {corpora: [written], reading: {where: {file: self_disparagement.csv}}}
    foolishness: {corpora: [written], reading: {where: {file: foolishness.csv}}}
    taboo: {corpora: [written], reading: {where: {file: taboo.csv}}}
    harmlessness: {corpora: [written], reading: {where: {file: harmlessness.csv}}}
    rule_breaking: {corpora: [written], reading: {where: {file: rule_breaking.csv}}}
    personification: {corpora: [written], reading: {where: {file: personification.csv}}}
    make_believe: {corpora: [written], reading: {where: {file: make_believe.csv}}}
    two_domains: {corpora: [written], reading: {where: {file: two_domains.csv}}}
    reinterpretation: {corpora: [written], reading: {where: {file: reinterpretation.csv}}}
    contradiction: {corpora: [written], reading: {where: {file: contradiction.csv}}}
    insinuation: {corpora: [written], reading: {where: {file: insinuation.csv}}}

hydra:
  help:
    template: |
      Rebuilds the heads and the word tables in the directory `output`.

        thinc-humor heads output=my_heads
        thinc-humor heads --config-name heads_large output=my_heads    # or heads_xl

      `--cfg job` prints the training config.
