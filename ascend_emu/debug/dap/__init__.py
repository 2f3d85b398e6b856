"""The Debug Adapter Protocol, over the same engine as the prompt."""
