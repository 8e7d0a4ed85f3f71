"""Device emulators: a simulated rig, served over its real devices' protocols. `polysense twin` runs them."""
