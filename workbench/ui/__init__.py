"""The app: small views over state that has no widgets."""
