"""Sources, a model and priors, compressed into a small picklable problem."""
