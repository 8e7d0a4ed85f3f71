"""Pages of figures with intervals, for the papers and for the gap between simulation and reality."""
