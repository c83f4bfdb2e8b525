"""Earlier paths of modules that have moved."""
