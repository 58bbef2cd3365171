"""Serving the app, and deciding who gets in."""
