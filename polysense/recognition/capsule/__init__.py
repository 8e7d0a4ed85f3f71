"""Networks that classify an object from one tactile image, as in the capsule paper."""
