"""What happens: the world, the engines that move it, and a folder for each sense."""
