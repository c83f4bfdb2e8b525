"""What the scripts that reproduce the papers and the headline studies share."""
