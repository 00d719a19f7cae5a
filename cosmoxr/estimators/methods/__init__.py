"""One module for each method, holding an estimator of the same name."""
