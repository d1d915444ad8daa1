"""From a user's data to a problem in standard units, and to rows to predict."""
