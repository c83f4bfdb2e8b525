"""What a claim can say: its quantities, sums and ranges, and its form as a tree."""
