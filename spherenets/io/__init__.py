"""Tables in, documents out. Nothing here knows of networks."""
