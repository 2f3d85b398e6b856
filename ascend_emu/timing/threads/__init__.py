"""The time of SIMT functions. It depends on the addresses that threads compute, so they are run and counted."""
