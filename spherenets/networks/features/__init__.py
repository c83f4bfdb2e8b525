"""A network that is known only through its user's draws of the last hidden layer."""
