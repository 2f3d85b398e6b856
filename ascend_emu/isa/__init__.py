"""What each instruction means: the table and its lane functions."""
