# The paper names only Llama 2, ConceptNet, GloVe and spaCy. The classifiers are the likely ones.
# For each series, `known` has two texts, of which the first must end with the higher value.
defaults:
  - _self_
  - override /proxies@_global_.proxies: paper

sentiment:
  _target_: &classifier thinc_humor.tools.prefixes.Classifier
  model: cardiffnlp/twitter-roberta-base-sentiment-latest
  outputs: {negativity: negative, neutrality: neutral, positivity: positive}
  known:
    negativity: [&bad "This is the worst meal I have ever had.", &good "What a wonderful day, I love it here!"]
    neutrality: [&plain "The meeting starts at nine in the main hall.", *good]
    positivity: [*good, *bad]

emotion:
  _target_: *classifier
  model: cardiffnlp/twitter-roberta-base-emotion
  outputs: {anger: 0, joy: 1, optimism: 2, sadness: 3} # By index, since the model's config can list the labels in the wrong order.
  known:
    anger: [&angry "I am furious with you, how dare you!", &sad "I miss her so much, and I feel so alone."]
    joy: [&glad "I am so happy, this party is great!", &hopeful "Keep going, and things will get better."]
    optimism: [*hopeful, *glad]
    sadness: [*sad, *angry]

offense:
  _target_: *classifier
  model: cardiffnlp/twitter-roberta-base-offensive
  outputs: {offense: 1}
  known:
    offense: ["Shut up, you stupid idiot.", *plain]

stance:
  _target_: *classifier
  model: eevvgg/Stance-Tw
  outputs: {attack: attack}
  known:
    attack: ["You are a liar, and your plan is a disgrace.", "Thank you, I fully agree with your plan."]

subjectivity:
  _target_: *classifier
  model: cffl/bert-base-styleclassification-subjective-neutral
  outputs: {subjectivity: 0}
  known:
    subjectivity: ["He is a brilliant and truly legendary painter.", "He is a painter who was born in 1950."]

hate:
  _target_: *classifier
  model: facebook/roberta-hate-speech-dynabench-r4-target
  outputs: {hate: hate}
  known:
    hate: ["I hate all foreigners, they are vermin.", *plain]

adult_language:
  _target_: *classifier
  model: eliasalbouzidi/distilbert-nsfw-text-classifier
  outputs: {adult_language: nsfw}
  known:
    adult_language: ["They lay naked and had sex all night.", *plain]

language_model:
  _target_: thinc_humor.tools.causal.CausalModel
  model: meta-llama/Llama-2-7b-hf
  known:
    token_probability: [Thank you very much, Thank you very soup]

lexical_ambiguity:
  _target_: thinc_humor.tools.conceptnet.ConceptNet
  assertions: conceptnet/conceptnet-assertions-5.7.0.csv.gz
  vectors: glove/glove.6B.300d.txt
  known:
    lexical_ambiguity: [We saw the spring, We saw the Tuesday]

tagger:
  _target_: thinc_humor.tools.tagger.Tagger
  model: en_core_web_sm
  known:
    morphosyntactic_ambiguity: [Book it or run, We fed the ducks]
