"""The Stan program, and the code that compiles it. Not installed with the package."""
