# Grow a tree, making the split that gains most until it has all its leaves.
#
# Several threads may each split one of the leaves that gain most. Their children join the tree only
# in the order in which one thread would have made them, so a split may turn out to be in vain.

cdef enum:
    CLOSED = 0    # a tree's stage: it is not growing
    BUSY = 1
    OFFERING = 2  # a leaf to split


cdef inline bint try_to_lock(Booster* booster) noexcept nogil:
    """It looks first, as many threads that wrote would slow down the one that holds it."""
    return not (booster.gate.is_locked.load() or booster.gate.is_locked.exchange(True))


cdef inline void lock(Booster* booster) noexcept nogil:
    cdef int64_t n_waits = 0
    while not try_to_lock(booster):
        wait_unless(False, &n_waits)


cdef inline void unlock(Booster* booster) noexcept nogil:
    cdef int stage = OFFERING if has_offer(booster) else BUSY if booster.n_running else CLOSED
    booster.gate.stage.store(stage)
    booster.gate.is_locked.store(False)


cdef inline void push(Heap* heap, Bid bid) noexcept nogil:
    heap.bids[heap.size] = bid
    heap.size += 1
    push_heap(heap.bids, heap.bids + heap.size)


cdef inline Bid pop(Heap* heap) noexcept nogil:
    pop_heap(heap.bids, heap.bids + heap.size)
    heap.size -= 1
    return heap.bids[heap.size]


cdef inline bint leads(const Heap* heap, const Heap* other) noexcept nogil:
    return heap.size and (not other.size or heap.bids[0] > other.bids[0])


cdef inline Node* node_of(const Booster* booster, Bid bid) noexcept nogil:
    return &booster.nodes[booster.joined[-bid.second]]


cdef inline Py_ssize_t splits_left(const Booster* booster) noexcept nogil:
    return booster.rules.max_leaves - (booster.n_nodes // 2 + 1)


cdef inline bint has_offer(const Booster* booster) noexcept nogil:
    """The best leaf of all; or another, while the tree is likely to have room for it. A large one
    waits for its turn, as threads share its tasks well."""
    if not (booster.waiting.size and splits_left(booster)) or booster.team.is_interrupted.load():
        return False
    if leads(&booster.waiting, &booster.claimed):
        return True
    return (
        SPLITS_A_CLAIM * (booster.claimed.size + 1) <= splits_left(booster)
        and work_for(booster, node_of(booster, booster.waiting.bids[0])) < EARLY_WORK
    )


cdef inline Pair* take_cells(Booster* booster) noexcept nogil:
    booster.n_free -= 1
    return booster.free_cells[booster.n_free]


cdef void release(Booster* booster, Node* node) noexcept nogil:
    if node.cells:
        booster.free_cells[booster.n_free] = node.cells
        booster.n_free += 1
    node.cells, node.is_kept = <Pair*> NULL, False


cdef inline void keep_if_useful(Booster* booster, Node* node) noexcept nogil:
    """A node keeps its histogram for its children, while each thread has room for two more."""
    if not node.is_kept or node.split.feature < 0 or booster.n_free < 2 * booster.team.size:
        release(booster, node)


cdef void join(Booster* booster, int index) noexcept nogil:
    cdef const Node* node = &booster.nodes[index]
    booster.joined[booster.n_nodes] = index
    if node.split.feature >= 0:
        push(&booster.waiting, Bid(node.split.score - own_score(booster, node), -booster.n_nodes))
    booster.n_nodes += 1


cdef Node* claim(Booster* booster) noexcept nogil:
    """The left child is lent the node's histogram."""
    cdef Bid bid = pop(&booster.waiting)
    cdef Node* node = node_of(booster, bid)
    cdef Node* left = &booster.nodes[booster.n_made]
    push(&booster.claimed, bid)
    node.left = booster.n_made
    booster.n_made += 2
    booster.n_running += 1
    left[0].cells = node.cells if node.cells else take_cells(booster)
    left[1].cells = take_cells(booster)
    node.cells = NULL
    return node


cdef void hand_in(Booster* booster, Node* node, int64_t work) noexcept nogil:
    """Let in the children of all parted nodes whose turn has come."""
    cdef Node* children = &booster.nodes[node.left]
    cdef int left, smaller = rows_in(booster, children[1].total) < rows_in(booster, children.total)
    node.is_parted = True
    booster.n_running -= 1
    # Where room is short, the smaller child gives its own up, as it is built again sooner.
    keep_if_useful(booster, children + smaller)
    keep_if_useful(booster, children + 1 - smaller)
    while (
        splits_left(booster) and leads(&booster.claimed, &booster.waiting)
        and node_of(booster, booster.claimed.bids[0]).is_parted
    ):
        left = node_of(booster, pop(&booster.claimed)).left
        join(booster, left)
        join(booster, left + 1)
    booster.work += work
    if booster.work > WORK_BETWEEN_POLLS:
        booster.work = 0
        booster.team.is_poll_due.store(True)


cdef bint split_next(Booster* booster, Splitter* splitter) noexcept nogil:
    """Return whether there was a leaf to split."""
    if booster.gate.stage.load() != OFFERING or not try_to_lock(booster):
        return False
    cdef Node* node = claim(booster) if has_offer(booster) else NULL
    cdef bint is_last = splits_left(booster) == 1
    splitter.n_threads = booster.team.size // booster.team.n_boosters // max(booster.n_running, 1)
    unlock(booster)
    if node:
        split_node(booster, splitter, node, is_last)
        lock(booster)
        hand_in(booster, node, splitter.work)
        unlock(booster)
    return node != NULL


cdef Node* start_tree(Booster* booster) noexcept nogil:
    cdef Node* root = booster.nodes
    cdef int shard
    run(booster, start_shard, booster.view.n_shards, booster.view.n_rows)
    memset(root, 0, sizeof(Node))
    root.high = booster.rules.max_step * booster.gradient_scale / booster.curvature_scale
    root.low, root.seed, root.split.feature = -root.high, scramble(~booster.seed), -1
    for shard in range(booster.view.n_shards):
        add_to(&root.total, hold(&booster.totals[shard]))
    root.cells = take_cells(booster)
    booster.leader.n_threads = booster.team.size // booster.team.n_boosters
    if booster.rules.max_leaves > 1 and may_split(booster, root):
        search_nodes(booster, booster.leader, root, NULL)
    return root


cdef void grow_tree(Booster* booster) noexcept nogil:
    cdef Splitter* leader = booster.leader
    cdef Node* root = start_tree(booster)
    cdef int64_t index, n_waits = 0
    lock(booster)
    booster.n_made, booster.n_nodes = 1, 0
    keep_if_useful(booster, root)
    join(booster, 0)
    unlock(booster)
    while booster.gate.stage.load() != CLOSED:
        wait_unless(
            split_next(booster, leader) or help_with_step(booster.team, leader.thread), &n_waits
        )
        poll(booster.team, leader.thread)
    lock(booster)
    while booster.claimed.size:
        take_back(booster, node_of(booster, pop(&booster.claimed)))
    booster.waiting.size = 0
    unlock(booster)
    for index in range(booster.n_made):
        release(booster, &booster.nodes[index])


cdef void write_tree(Booster* booster, Record* records) noexcept nogil:
    """Breadth first, in the caller's units."""
    cdef double to_value = unit_of_values(booster), to_gain = unit_of_gains(booster)
    cdef double to_step = booster.curvature_scale / booster.gradient_scale
    cdef int32_t* order = booster.order
    cdef int place = 0, n_listed = 1
    cdef Record* record
    cdef Node* node
    if booster.view.weights:
        run(booster, weigh_node, booster.n_nodes, booster.view.n_rows)
    order[0] = 0
    while place < n_listed:
        node, record = &booster.nodes[order[place]], &records[place]
        node.place, node.value = place, to_value * value_of(booster, node, node.total)
        record.value, record.feature = node.value, -1
        record.weight = node.weight if booster.view.weights else rows_in(booster, node.total)
        record.low, record.high = node.low * to_step, node.high * to_step
        if node.left:
            record.gain = to_gain * (node.split.score - own_score(booster, node))
            record.feature, record.last_bin = node.split.feature, node.split.last_bin
            record.missing_right = node.split.missing_right
            memcpy(record.is_left, node.split.is_left, sizeof(record.is_left))
            order[n_listed], order[n_listed + 1] = node.left, node.left + 1
            n_listed += 2
        place += 1


cdef void grow_requested(Booster* first, int tree, Worker worker) noexcept nogil:
    """A tree that must read all rows of a lean table is left for the caller to ask again."""
    cdef Booster* booster = first + worker.thread
    cdef Request* request = &booster.requests[tree]
    if request.n_nodes or booster.team.is_interrupted.load():
        return
    take_request(booster, request)
    cdef bint is_sampled = (
        booster.can_sample and request.n_drawn > 0 and draw_sample(booster, request.n_drawn)
    )
    if is_sampled:
        run(booster, copy_shard, booster.all.n_shards, booster.sample.view.n_rows)
    elif is_lean(booster):
        return
    else:
        run(booster, measure_shard, booster.all.n_shards, booster.all.n_rows)
    booster.view = &booster.sample.view if is_sampled else &booster.all
    if not choose_scales(booster):
        request.trust = NAN
        return
    grow_tree(booster)
    write_tree(booster, request.records)
    if is_sampled:
        request.trust = fill_from_all(booster, request.records)
    else:
        run(booster, finish_shard, booster.all.n_shards, booster.all.n_rows)
    request.n_nodes = booster.n_nodes


cdef inline void take_request(Booster* booster, const Request* request) noexcept nogil:
    booster.all.gradients, booster.all.curvatures = request.gradients, request.curvatures
    booster.all.is_single, booster.seed = request.is_single, request.seed
    booster.scores, booster.leaves = request.scores, request.leaves


cdef inline bint is_lean(const Booster* booster) noexcept nogil:
    """Whether it has its bytes only column by column."""
    return booster.table.n_bytes and booster.all.groups[0].rows == NULL
