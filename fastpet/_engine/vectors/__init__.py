"""C headers for what Cython cannot say: vector types and intrinsics. simd.pxd declares them."""
