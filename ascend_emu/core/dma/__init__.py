"""The instructions that reach GM: copies, and the scalar unit's reads and writes."""
