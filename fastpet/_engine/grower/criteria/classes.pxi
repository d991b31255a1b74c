# A node as its classes' weights, for Gini and entropy. Each class present gets a slot.

cdef enum:
    LONG_RUN = 32    # rows of one class
    MANY_SLOTS = 12  # past this, a sweep's screen is cheaper than the exact gain


cdef int prepare_classes(Node* node, Room* room, const Target* target, Scratch scratch) except -1:
    if target.labels == NULL or target.order == NULL:
        raise ValueError("This criterion needs labels, and the rows in their order.")
    room.addends = <Addend*> scratch.take(<object> target.n_outputs * target.n_rows, sizeof(Addend))
    room.numbering = <int32_t*> scratch.take(target.n_labels, sizeof(int32_t), 0xFF)
    return <object> target.n_outputs * target.n_labels


cdef inline void total_short_runs(Node* node, int64_t* ends) noexcept nogil:
    """Running totals, overwritten until the class ends, need no branch."""
    cdef Sample* samples = node.samples
    cdef int64_t weight = 0
    cdef int i, slot = 0, label = samples[0].slot
    for i in range(node.size):
        slot += samples[i].slot != label
        label = samples[i].slot
        samples[i].slot = slot
        weight += samples[i].weight
        ends[slot] = weight
    node.n_slots, node.weight, node.totals[0] = slot + 1, weight, ends[0]
    for slot in range(1, node.n_slots):
        node.totals[slot] = ends[slot] - ends[slot - 1]


cdef inline void total_long_runs(Node* node) noexcept nogil:
    """Find each class's end by bisection, and total it in a loop that vectorises."""
    cdef Sample* run = node.samples
    cdef int i, size, half, last, n_left = node.size
    node.n_slots = node.weight = 0
    while n_left:
        last, size = 0, n_left
        while size > 1:
            half = size >> 1
            last += half if run[last + half].slot == run[0].slot else 0
            size -= half
        if run[0].slot != node.n_slots:
            for i in range(last + 1):
                run[i].slot = node.n_slots
        node.totals[node.n_slots] = weight_of(run, last + 1)
        node.weight += node.totals[node.n_slots]
        node.n_slots += 1
        run, n_left = run + last + 1, n_left - last - 1


cdef inline bint describe_one_output(Node* node, Room* room) noexcept nogil:
    """The samples lie in runs of one class, and are their own addends."""
    cdef int spread_of_slots = node.samples[node.size - 1].slot - node.samples[0].slot
    if spread_of_slots == 0:
        return False
    if node.size > LONG_RUN * (spread_of_slots + 1):
        total_long_runs(node)
    else:
        total_short_runs(node, <int64_t*> room.addends)
    node.addends, node.n_addends, node.slots_add_to_weight = <Addend*> node.samples, 1, True
    return True


cdef bint describe_outputs(Node* node, Room* room, const Target* target) noexcept nogil:
    """Each output that has several classes in the node gives every row an addend."""
    cdef const Sample* samples = node.samples
    cdef const int32_t* labels
    cdef Addend* addends = room.addends
    cdef int32_t* slot
    cdef int i, output, first
    node.addends, node.n_addends, node.n_slots = addends, 0, 0
    for output in range(target.n_outputs):
        labels, first = target.labels + output * target.n_rows, node.n_slots
        for i in range(node.size):
            slot = &room.numbering[labels[samples[i].row]]
            if slot[0] < 0:
                slot[0], node.totals[node.n_slots] = node.n_slots, 0
                node.n_slots += 1
            addends[i] = Addend(samples[i].row, slot[0], samples[i].weight)
            node.totals[slot[0]] += samples[i].weight
        for i in range(node.size):
            room.numbering[labels[samples[i].row]] = -1
        if node.n_slots == first + 1:
            node.n_slots = first
        else:
            addends, node.n_addends = addends + node.size, node.n_addends + 1
    node.weight, node.slots_add_to_weight = weight_of(samples, node.size), node.n_addends == 1
    return node.n_addends > 0


cdef inline bint describe_classes(
    Node* node, Room* room, const Target* target, const Screen* screen
) noexcept nogil:
    if target.n_outputs == 1:
        if not describe_one_output(node, room):
            return False
    elif not describe_outputs(node, room, target):
        return False
    node.screen = screen if node.n_slots > MANY_SLOTS and node.n_addends == 1 else NULL
    return True
