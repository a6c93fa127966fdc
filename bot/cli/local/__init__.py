"""`whichop run`: the whole way through in one process, with no broker, database or App."""
