include "grower.pxi"
