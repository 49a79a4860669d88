"""Reading the numbers of a design from the user's files."""
