"""Writing tables to files: whole and verified, or not at all."""
