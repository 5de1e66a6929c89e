# The Reddit study's reference model: the same network with a single kernel size.
defaults: [cnn, _self_]
kernels: [3]
strides: [1]
