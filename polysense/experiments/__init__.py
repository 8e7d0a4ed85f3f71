"""Reproductions of the papers' experiments, with a folder for each.

Each folder's `prepare` checks the command's options and gives the function that runs the experiments. That function
simulates and trains in worker processes, and then the `report_...` functions write what they found into a report.
"""
