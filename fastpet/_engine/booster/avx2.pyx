include "booster.pxi"
