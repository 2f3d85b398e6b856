"""Records and their ops, the scalar unit that issues them, and the runner that feeds them to a machine."""
