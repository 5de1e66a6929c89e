defaults:
  - run_schema
  - common
  - _self_
  - dataset: sample
  - theories: extended
  - ebm: quick
  - ensemble: stacked
  - benchmark: roberta
  - executor: local
  - proxies: extended # After the groups above, so that a proxy set can override theories, ebm and ensemble.
  - tools: onepass # Last, so that a tool set can override proxies.

baselines: # A run uses those that support its target.
  benchmark: ${benchmark}
  always_joke: {_target_: thinc_humor.baselines.simple.AlwaysJoke}
  majority: {_target_: thinc_humor.baselines.simple.Majority}
  mean: {_target_: thinc_humor.baselines.simple.Mean}
  length: {_target_: thinc_humor.baselines.simple.Length}
  tfidf: {_target_: thinc_humor.baselines.simple.Tfidf}
  naive_bayes: {_target_: thinc_humor.baselines.simple.NaiveBayes}
  surface: {_target_: thinc_humor.baselines.simple.Surface}
  probe: {_target_: thinc_humor.baselines.simple.Probe}

hydra:
  help:
    template: |
      Trains, evaluates and tracks a theory-driven humor detector.

        thinc-humor run dataset=semeval benchmark=none
        thinc-humor run dataset=file dataset.path=jokes.xlsx dataset.rating=Funniness
        thinc-humor run +ablation=no_relief
        thinc-humor run 'drop.theories=[relief]' 'drop.series=[anger]' ebm.interactions=10
        thinc-humor run -m +ablation=no_relief,no_incongruity seed=0,1,2
        thinc-humor run +experiment=ablations folds=5
        thinc-humor run +experiment=survey
        thinc-humor run +sweep=ebm sweep.trials=30

      Choose GROUP=OPTION. Write a + before ablation, experiment and sweep.

      $APP_CONFIG_GROUPS
      `--cfg job` prints every setting, and `--hydra-help` prints Hydra's own flags.
