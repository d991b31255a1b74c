# Memory that lives as long as one grower. Most of it is for the worst case and is never touched.

cdef enum:
    SPARE = 64               # items past the end of a list that vectors and prefetches may touch
    MAPPED_BYTES = 1 << 18


@cython.final
cdef class Scratch:
    cdef list blocks

    def __init__(self):
        self.blocks = []

    cdef void* take(self, count, size_t item_bytes) except NULL:
        """Room for `count` items and SPARE more, holding anything."""
        size = (count + SPARE) * item_bytes + 64
        if size < MAPPED_BYTES:
            memory = np.empty(size, np.uint8)
        else:  # the heap would hand out pages that are in use, and NumPy would ask for huge ones
            try:
                memory = np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)
            except OSError as error:
                raise MemoryError("There is no room to grow a tree on this table.") from error
        self.blocks.append(memory)
        return on_a_line(memory)

    cdef void* filled(self, count, size_t item_bytes, int byte=0) except NULL:
        cdef void* memory = self.take(count, item_bytes)
        size = (count + SPARE) * item_bytes
        if byte or size < MAPPED_BYTES:  # a mapping starts as zeros
            memset(memory, byte, size)
        return memory
