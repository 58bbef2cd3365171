"""What is handed to others to read: HTML and Excel."""
