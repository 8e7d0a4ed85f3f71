"""For the nine-finger hand of the capsule paper."""
