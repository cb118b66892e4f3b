"""The SimPy model. It counts units and applies no cost rates."""
