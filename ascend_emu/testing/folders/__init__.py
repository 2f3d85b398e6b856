"""The cases of a C++ operator's folder: the rows of its files, generated ones, and some too large to run."""
