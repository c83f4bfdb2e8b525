"""The posterior of a finite deep network beside that of its limit: two bounds, and estimates from a sampler."""
