"""Claims that rest on a theorem of the manual, whose hypotheses and constants a program checks."""
