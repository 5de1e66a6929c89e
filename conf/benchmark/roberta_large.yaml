# The paper's model and settings. A GPU is recommended.
defaults: [roberta, _self_]
model: FacebookAI/roberta-large
revision: 722cf37b1afa9454edce342e7895e588b6ff1d59
epochs: 10
learning_rate: 2.0e-5
frozen_layers: 0
