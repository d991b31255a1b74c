"""The router, compiled once for each instruction set. router.pxi lists its parts."""
