"""Files and data frames to typed columns of ids, numbers and dates."""
