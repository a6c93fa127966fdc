"""What backends drive their libraries with, inside the sandbox."""
