"""Files and scripts -> a model, its inputs and the reporter's options."""
