"""Copies that prove they arrived, and comparisons made later on."""
