"""Infrastructure for every layer: cache, hashing, atomic I/O, devices, model hub and parallelism."""
