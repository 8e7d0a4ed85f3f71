"""Real motors, behind guards that the user's program cannot stall. They are no substitute for an emergency stop.

    the user's program  <->  the guard process  <->  a process for each drive  <->  the device
    group, client            guard, setpoints,       runner, drive_process
                             guard_process

Each process watches its neighbours. The guard loads no driver, so no device's library can stall it; and a drive's
process holds one driver, so no library can stall another device's control loop.
"""
