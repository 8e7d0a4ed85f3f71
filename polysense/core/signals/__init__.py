"""What happens to a signal once it exists, whatever its source: transducers and faults."""
