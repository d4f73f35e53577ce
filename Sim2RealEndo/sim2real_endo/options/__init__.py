"""One frozen options object for each command. Only the standard library is imported here."""
