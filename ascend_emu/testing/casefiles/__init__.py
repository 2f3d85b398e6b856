"""The vendor's case files. Each format's reader gives `Listing`s, which `binding` fits to an operator."""
