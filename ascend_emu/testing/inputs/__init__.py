"""What a case is made of: an operator, a call of it, and seeded or stored arrays."""
