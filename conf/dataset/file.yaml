# A user-supplied dataset: dataset.path=FILE, or dataset.train=FILE with dataset.dev and dataset.test.
path: null
