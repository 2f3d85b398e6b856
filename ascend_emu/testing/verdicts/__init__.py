"""The verdict on one call of an operator: against its reference, and against a baseline."""
