include "shapley.pxi"
