# A node as its classes' weights, for Gini and entropy. Each class present gets a slot.

cdef enum:
    LONG_RUN = 16    # rows of one class
    MANY_SLOTS = 12  # past this, a sweep's screen is cheaper than the exact gain


cdef int prepare_classes(Node* node, const Target* target, Scratch scratch) except -1:
    if target.labels == NULL or target.order == NULL:
        raise ValueError("This criterion needs labels, and the rows in their order.")
    if target.n_outputs == 1:
        node.class_ends = <int32_t*> scratch.take(target.n_labels, sizeof(int32_t))
    else:
        n_cells = <object> target.n_outputs * target.n_rows
        node.room.slots = <int32_t*> scratch.take(n_cells, sizeof(int32_t))
        node.room.numbering = <int32_t*> scratch.filled(target.n_labels, sizeof(int32_t), 0xFF)
    return <object> target.n_outputs * target.n_labels


cdef inline void total_short_runs(Node* node) noexcept nogil:
    """Running totals, overwritten until the class ends, need no branch."""
    cdef int32_t* labels = node.samples.labels
    cdef const Amount* weights = node.samples.weights
    cdef int32_t* ends = node.class_ends
    cdef Amount* totals = node.totals
    cdef Amount weight = 0
    cdef Py_ssize_t i, slot = 0, size = node.size
    cdef int32_t label = labels[0]
    for i in range(size):
        slot += labels[i] != label
        label, labels[i] = labels[i], slot
        weight += weights[i]
        totals[slot], ends[slot] = weight, i + 1
    node.n_slots, node.weight = slot + 1, weight
    while slot:
        totals[slot] -= totals[slot - 1]
        slot -= 1


cdef inline int end_of_run(const int32_t* labels, int start, int stop) noexcept nogil:
    cdef int half, size = stop - start, label = labels[start]
    while size > 1:
        half = size >> 1
        start += half if labels[start + half] == label else 0
        size -= half
    return start + 1


cdef inline void total_long_runs(Node* node) noexcept nogil:
    """Find each class's end by bisection, and total it in a loop that vectorises."""
    cdef int32_t* labels = node.samples.labels
    cdef int i, stop, start = 0, slot = 0, size = node.size
    cdef Amount weight = 0
    while start < size:
        stop = size if labels[start] == labels[size - 1] else end_of_run(labels, start, size)
        if labels[start] != slot:
            for i in range(start, stop):
                labels[i] = slot
        node.totals[slot] = total_of(node.samples.weights + start, stop - start)
        node.class_ends[slot] = stop
        weight += node.totals[slot]
        start, slot = stop, slot + 1
    node.n_slots, node.weight = slot, weight


cdef inline void describe_runs(Node* node, const Screen* screen) noexcept nogil:
    """The samples lie in runs of one class, and are their own addends."""
    node.addends[0] = Addends(node.samples.weights, node.samples.labels, 0)
    node.n_addends, node.slots_add_to_weight, node.screen = 1, True, screen
    if node.n_slots <= MANY_SLOTS:
        node.screen = NULL


cdef bint describe_outputs(Node* node, const Target* target) noexcept nogil:
    """Each output that has several classes in the node gives every row an addend."""
    cdef Samples samples = node.samples
    cdef const int32_t* labels
    cdef int32_t* slots = node.room.slots
    cdef int32_t* slot
    cdef int i, output, first
    node.n_addends = node.n_slots = 0
    for output in range(target.n_outputs):
        labels, first = target.labels + output * target.n_rows, node.n_slots
        for i in range(node.size):
            slot = &node.room.numbering[labels[samples.rows[i]]]
            if slot[0] < 0:
                slot[0], node.totals[node.n_slots] = node.n_slots, 0
                node.n_slots += 1
            slots[i] = slot[0]
            node.totals[slot[0]] += samples.weights[i]
        for i in range(node.size):
            node.room.numbering[labels[samples.rows[i]]] = -1
        if node.n_slots == first + 1:
            node.n_slots = first
        else:
            node.addends[node.n_addends] = Addends(samples.weights, slots, 0)
            slots, node.n_addends = slots + node.size, node.n_addends + 1
    node.weight = total_of(samples.weights, node.size)
    node.slots_add_to_weight = node.n_addends == 1
    return node.n_addends > 0


cdef inline bint describe_classes(
    Node* node, const Target* target, const Screen* screen
) noexcept nogil:
    if node.class_ends == NULL:
        return describe_outputs(node, target)
    cdef int spread_of_labels = node.samples.labels[node.size - 1] - node.samples.labels[0]
    if spread_of_labels == 0:
        return False
    if node.size > LONG_RUN * (spread_of_labels + 1):
        total_long_runs(node)
    else:
        total_short_runs(node)
    describe_runs(node, screen)
    return True
