"""A start from revisited places and a steady pace, for sites where walls hide users from the arrays."""
