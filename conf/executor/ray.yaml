_target_: thinc_humor.tools.executor.Ray
address: auto # RAY_ADDRESS, or the cluster that this machine has joined.
cpus: 1 # CPUs per task. Each concurrent task holds a copy of the model.
device: ${hardware.device} # Device of the workers, which this machine need not have.
gpus: null # GPUs per task. By default 1 for the device cuda, and otherwise 0.
texts_per_task: 256
