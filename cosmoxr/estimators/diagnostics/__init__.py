"""What the diagnostics share: mocks, cuts, tail probabilities and the description of their results."""
