"""Dark-energy laws and the distances that follow from them."""
