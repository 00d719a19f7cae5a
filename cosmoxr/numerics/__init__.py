"""Array kernels that know nothing of cosmology."""
