include "router/router.pxi"
