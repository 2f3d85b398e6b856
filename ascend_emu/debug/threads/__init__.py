"""The threads of SIMT functions. A call is run again to log one of them, and all else is read off that log."""
