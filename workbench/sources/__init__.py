"""Files and data frames, and how their text is read."""
