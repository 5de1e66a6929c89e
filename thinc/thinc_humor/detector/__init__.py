"""Training, inference, explanations as data, and serialization of the detector."""
