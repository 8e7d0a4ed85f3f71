"""What happens to a signal once it exists, whatever its source: transducers, faults, features and colour maps."""
