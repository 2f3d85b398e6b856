"""An operator's folder as an `Operator`. Its host code runs natively and only answers; Python decides everything."""
