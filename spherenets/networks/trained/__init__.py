"""Networks after gradient descent.

`prediction` is what the tangent kernel says of training. `copies` trains many networks side by side, through a learner:
`dense` for fully connected layers, `readout` for the last layer alone, or a PyTorch model's own. `linearised` trains
each copy under its own kernel at the start.
"""
