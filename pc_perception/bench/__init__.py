"""`pc-perception bench`. Each of its parts is a module whose `report` prints a table."""
