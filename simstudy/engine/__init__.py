"""Planning the missing work, and running it."""
