"""polysense: a simulator for robots that touch, see, hear and smell."""
