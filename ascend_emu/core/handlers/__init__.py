"""The forms of record, each with the compiled function that runs it."""
