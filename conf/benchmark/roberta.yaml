# Sized for a laptop CPU.
_target_: thinc_humor.baselines.roberta.Roberta
model: FacebookAI/roberta-base
revision: e2da8e2f811d1448a5b465c236feacd80ffbac7b
epochs: 2
learning_rate: 5.0e-5
batch_size: 16
weight_decay: 0.01
warmup: 0.1
frozen_layers: 6
dropout: 0.3
dropout_samples: 5
hardware: ${hardware}
