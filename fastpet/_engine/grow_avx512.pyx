include "grower/grower.pxi"
