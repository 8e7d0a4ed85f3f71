"""Gymnasium environments: one class, and a file for each rig."""
