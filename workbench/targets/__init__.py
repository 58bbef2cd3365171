"""Writing tables to files, stores and databases: whole and verified, or not at all."""
