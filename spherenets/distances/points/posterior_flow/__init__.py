"""The posterior flow at points: a path from the network to its limit, and two ways to bound its speed."""
