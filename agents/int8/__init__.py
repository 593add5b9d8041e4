"""Our net on a CPU, in 8-bit integers and without torch."""
