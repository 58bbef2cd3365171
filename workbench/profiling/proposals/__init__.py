"""Each module guesses at one family of rules. Every guess is then tried on all of the rows."""
