"""Reading a fit: tables, intervals, comparisons and plots."""
