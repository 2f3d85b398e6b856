"""The register instructions of arch 3510: each family's record, handler and op."""
