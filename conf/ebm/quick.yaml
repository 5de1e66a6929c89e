# Smoothing rounds split at random thresholds, which gives smooth functions that suit many correlated proxies.
# On SemEval's dev split, four times as many rounds at a quarter of the learning rate score the same.
max_bins: 64
interactions: 30
max_interaction_bins: 16
outer_bags: 4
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
monotone: true # Constrains each function to the direction of its hypothesis.
