"""Real devices: their drivers, the processes that guard their motors, their emulators, and recording from them."""
