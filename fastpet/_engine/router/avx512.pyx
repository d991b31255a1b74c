include "router.pxi"
