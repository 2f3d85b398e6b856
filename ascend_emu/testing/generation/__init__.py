"""Making cases from an operator's own signature and tiling."""
