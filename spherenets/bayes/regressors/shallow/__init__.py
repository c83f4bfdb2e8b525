"""One infinitely wide layer of sign units with stable output weights."""
