"""Point forecast models: built in, imported or supplied by the user."""
