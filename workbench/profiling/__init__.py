"""What is in a table, what stands out, and the rules that follow from it."""
