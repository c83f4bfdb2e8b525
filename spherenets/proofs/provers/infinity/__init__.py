"""Expansions whose remainders are enclosed: they show the sign of a claim's gap on a whole region without end."""
