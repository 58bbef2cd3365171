"""Who may do and see what: users and their keys, row filters and masks, and the places that they may reach."""
