"""Rates at every width: for `relu`, and for the `smooth` tanh, erf and GELU, which `by_moments` bounds at one width."""
