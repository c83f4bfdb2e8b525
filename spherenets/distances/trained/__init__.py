"""Trained networks against what the tangent kernel predicts.

`course` trains the copies that all methods share. `gap` measures how far each ends from its own prediction. The upper
side of W_2 adds the distance at the `start`, or uses the mixture of a trained `readout`. `witness` has the lower sides.
"""
