"""Names in the table of item actions. The report imports them without loading the simulation."""

ACTIONS = ("raise", "cut or stop", "check master data", "too little evidence", "leave")
"""The values of the `action` column, in report order."""
REFERENCE_SUFFIX = "_before"
"""The suffix of a column with the reference plan's value; the column without it has the proposal's."""
