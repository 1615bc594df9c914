"""One module for each topic, with a function measure(bench)."""
