"""The grower, compiled once for each instruction set. grower.pxi lists its parts."""
