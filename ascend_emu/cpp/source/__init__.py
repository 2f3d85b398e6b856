"""What faults and the debugger say of C++: its lines, its names, its variables, and which values feed which."""
