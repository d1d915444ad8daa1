"""From a problem to the data of the Stan program, and from its output to draws."""
