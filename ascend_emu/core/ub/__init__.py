"""The vector instructions over UB: each family's record, handler and op."""
