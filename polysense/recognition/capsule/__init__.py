"""Networks that name an object from one picture of its print."""
