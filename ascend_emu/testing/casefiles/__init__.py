"""The vendor's case files."""
