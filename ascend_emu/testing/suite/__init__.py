"""Running many cases: workers, shrinking and reports."""
