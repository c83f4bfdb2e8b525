"""Activations that users give as Python functions.

`reading` calls one on a `tracer`, which turns its `operations` into a formula; `stand_ins` replace the library
functions that would not pass a tracer on. Of a function that cannot be traced, only what is `declared` is known.
"""
