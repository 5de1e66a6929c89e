# The Reddit study's network. The study does not report epochs, learning_rate or batch_size.
_target_: thinc_humor.baselines.cnn.CNN
kernels: [4, 7]
strides: [2, 3]
tokens: 65
vocabulary: 20000
embedding: 256
dropout: 0.2
hardware: ${hardware}
epochs: 10
learning_rate: 3.0e-4
batch_size: 64
