"""Count the classes of the rows that reach a tree's leaves. The layout is in tallies.pxd."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from .arrays cimport copy_of, data_of
from .filling cimport Filler, narrowed, number_leaves
from .nodes cimport Nodes, left_child, nodes_of
from .vectors.scalars cimport highest_bit

from .nodes import nearest_marked

cnp.import_array()

cdef cnp.dtype BOOL = np.dtype("?"), INT32 = np.dtype("i4"), FLOAT64 = np.dtype("f8")
cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL  # a product with it spreads any bits to the top

cdef enum:
    RECENT_BITS = 9
    N_RECENT = 1 << RECENT_BITS

ctypedef fused total_t:
    int32_t
    double

cdef struct Rows:
    Py_ssize_t size
    const int32_t* leaves
    const int32_t* labels
    const int32_t* order    # by class
    const double* weights   # or NULL

# A node's counts are a chain of links, by ascending class. Link 0 ends every chain.
cdef struct Link:
    double amount
    int32_t label
    int32_t next

# The distinct tallies found so far, with a hash table of their numbers plus one.
cdef struct Store:
    int32_t* starts
    int32_t* classes
    double* amounts
    double* totals
    uint8_t* is_own
    int32_t count
    int32_t* table
    uint64_t last_cell
    int32_t* leaves  # room to list them

# A chain of one or two links that has been stored.
cdef struct Recent:
    uint64_t labels
    uint64_t amounts[2]
    int32_t tally


cdef Py_ssize_t chain_rows(
    Rows rows, Py_ssize_t n_nodes, total_t* zeros, int32_t* heads, Link* links
) noexcept nogil:
    """Return the number of links, or -1 for an index out of range. Each class, from the last, is
    totalled in `zeros`, and then put at the head of the chains of the leaves that it reached. With
    whole totals, every row counts once."""
    cdef Py_ssize_t link, first, i = rows.size - 1, n_links = 1
    cdef uint32_t row, leaf
    cdef int32_t label
    cdef total_t total, weight = 1
    memset(zeros, 0, n_nodes * sizeof(total_t))
    memset(heads, 0, n_nodes * sizeof(int32_t))
    links[0] = Link(0, -1, 0)
    while i >= 0:
        first = n_links
        if <uint32_t> rows.order[i] >= rows.size:
            return -1
        label = rows.labels[rows.order[i]]
        while i >= 0:
            row = rows.order[i]
            if row >= rows.size or rows.labels[row] != label:
                break
            leaf = rows.leaves[row]
            if total_t is double:
                weight = rows.weights[row]
            if weight > 0:
                if leaf >= n_nodes:
                    return -1
                total = zeros[leaf]
                zeros[leaf] = total + weight
                # Written for every row, but kept only for the class's first row in this leaf.
                links[n_links].next = leaf
                n_links += not total > 0
            i -= 1
        for link in range(first, n_links):
            leaf = links[link].next
            links[link] = Link(zeros[leaf], label, heads[leaf])
            heads[leaf], zeros[leaf] = link, 0
    return n_links


cdef Py_ssize_t links_for_splits(
    const Nodes* tree, const int32_t* heads, const Link* links, int n_classes, int32_t* sizes
) noexcept nogil:
    """An upper bound on what `chain_splits` adds."""
    cdef Py_ssize_t node, child, total = 0
    cdef int32_t link
    for node in reversed(range(tree.size)):
        child, link, sizes[node] = left_child(tree, node), heads[node], 0
        while link:
            sizes[node] += 1
            link = links[link].next
        if child != node:
            sizes[node] = min(sizes[child] + sizes[child + 1], n_classes)
            total += sizes[node]
    return total


cdef void chain_splits(
    const Nodes* tree, int32_t* heads, Link* links, Py_ssize_t n_links
) noexcept nogil:
    """Give each split the merged chains of its children."""
    cdef Py_ssize_t node, child
    cdef int32_t left, right, label
    cdef int32_t* tail
    for node in reversed(range(tree.size)):
        child = left_child(tree, node)
        if child == node:
            continue
        left, right, tail = heads[child], heads[child + 1], &heads[node]
        while left or right:
            label = min(<uint32_t> links[left].label, <uint32_t> links[right].label)  # -1 is last
            links[n_links] = Link(0, label, 0)
            if links[left].label == label:
                links[n_links].amount += links[left].amount
                left = links[left].next
            if links[right].label == label:
                links[n_links].amount += links[right].amount
                right = links[right].next
            tail[0], tail = n_links, &links[n_links].next
            n_links += 1


cdef inline bint has_entries(const Store* store, int tally, int start, int stop) noexcept nogil:
    cdef int i, shift = store.starts[tally] - start
    cdef bint same = store.starts[tally + 1] == stop + shift
    for i in range(start, stop):
        same &= store.classes[i + shift] == store.classes[i]
        same &= store.amounts[i + shift] == store.amounts[i]
    return same


cdef int32_t store_chain(Store* store, const Link* links, int32_t link, bint own) noexcept nogil:
    """Return the number of a tally with this chain's counts, adding one if it is new."""
    cdef int32_t tally, start = store.starts[store.count], stop = start
    cdef uint64_t bits = 0, digest = 0
    cdef double total = 0
    while link:
        store.classes[stop], store.amounts[stop] = links[link].label, links[link].amount
        total += links[link].amount
        memcpy(&bits, &links[link].amount, sizeof(double))
        digest = (digest + (bits >> 32 ^ bits) + links[link].label) * GOLDEN
        link = links[link].next
        stop += 1

    cdef uint64_t cell = digest >> 32 & store.last_cell
    while store.table[cell]:
        tally = store.table[cell] - 1
        if store.is_own[tally] == own and has_entries(store, tally, start, stop):
            return tally
        cell = (cell + 1) & store.last_cell
    store.totals[store.count], store.is_own[store.count] = total, own
    store.count += 1
    store.starts[store.count], store.table[cell] = stop, store.count
    return store.count - 1


cdef inline int32_t find_or_store(
    Store* store, const Link* links, int32_t link, Recent* recent
) noexcept nogil:
    """Most leaves repeat a few short chains, and this finds those without a loop to mispredict."""
    cdef Link first = links[link], second = links[first.next]
    cdef uint64_t labels = <uint64_t> first.label << 32 | <uint32_t> second.label
    cdef uint64_t amounts[2]
    memcpy(&amounts[0], &first.amount, sizeof(double))
    memcpy(&amounts[1], &second.amount, sizeof(double))
    recent += (labels + (amounts[0] >> 42) + (amounts[1] >> 26)) * GOLDEN >> 64 - RECENT_BITS
    if (
        (recent.labels ^ labels) | (recent.amounts[0] ^ amounts[0])
        | (recent.amounts[1] ^ amounts[1]) | second.next
    ) == 0:
        return recent.tally
    cdef int32_t tally = store_chain(store, links, link, True)
    if not second.next:
        recent.labels, recent.tally = labels, tally
        recent.amounts[0], recent.amounts[1] = amounts[0], amounts[1]
    return tally


cdef bint has_empty_leaf(const Nodes* tree, const int32_t* heads) noexcept nogil:
    cdef Py_ssize_t node, n_filled = 0
    for node in range(tree.size):
        n_filled += heads[node] != 0
    return n_filled < (tree.size + 1) // 2


cdef void store_tallies(
    const Nodes* tree, const int32_t* heads, const Link* links, const int32_t* sources,
    Store* store, int32_t* tally_of,
) noexcept nogil:
    cdef Py_ssize_t node, source, i = 0, n_leaves = (tree.size + 1) // 2
    cdef Recent recent[N_RECENT]
    memset(recent, 0xFF, sizeof(recent))
    store.last_cell = (4 << highest_bit(n_leaves)) - 1
    memset(store.table, 0, (store.last_cell + 1) * sizeof(int32_t))
    store.count = store.starts[0] = 0
    for node in range(tree.size):
        store.leaves[i], tally_of[node] = node, 0
        i += left_child(tree, node) == node
    for i in range(n_leaves):
        node = store.leaves[i]
        if sources:
            source = sources[node]
            tally_of[node] = store_chain(
                store, links, heads[source] if 0 <= source < tree.size else 0, source == node
            )
        else:
            tally_of[node] = find_or_store(store, links, heads[node], recent)


cdef void count_sizes(
    const Nodes* tree, Rows rows, int32_t* numbers, int32_t* sizes
) noexcept nogil:
    cdef Py_ssize_t row
    cdef bint is_counted
    memset(sizes, 0, number_leaves(tree, numbers) * sizeof(int32_t))
    for row in range(rows.size):
        is_counted = rows.weights == NULL or rows.weights[row] > 0
        sizes[numbers[min(<size_t> rows.leaves[row], <size_t> tree.size - 1)]] += is_counted


cdef Store new_store(Filler owner, Py_ssize_t n_leaves, Py_ssize_t n_entries) except *:
    return Store(
        starts=<int32_t*> owner.take(n_leaves + 1, sizeof(int32_t)),
        classes=<int32_t*> owner.take(n_entries, sizeof(int32_t)),
        amounts=<double*> owner.take(n_entries, sizeof(double)),
        totals=<double*> owner.take(n_leaves, sizeof(double)),
        is_own=<uint8_t*> owner.take(n_leaves, 1),
        count=0,
        table=<int32_t*> owner.take(4 * n_leaves, sizeof(int32_t)),
        last_cell=0,
        leaves=<int32_t*> owner.take(n_leaves + 1, sizeof(int32_t)),
    )


@cython.final
cdef class Counter(Filler):
    """The weight of each class in each leaf."""

    cdef Rows rows
    cdef int n_classes
    cdef Py_ssize_t n_nodes
    cdef Py_ssize_t n_links
    cdef int32_t* heads
    cdef Link* links
    cdef void* zeros
    cdef int32_t* tally_of
    cdef Store store
    cdef bint is_stored  # whether `store` has the tallies, which takes a tree with no empty leaf
    cdef int32_t* sizes  # the rows in each leaf, if they are wanted

    def __init__(self, labels, order, int n_classes, Py_ssize_t max_nodes, bint wants_sizes=False):
        """`order` lists the rows by class."""
        Filler.__init__(self, len(labels), max_nodes)
        self.owned += [labels, order]
        self.rows.size, self.n_classes = self.n_rows, n_classes
        self.rows.labels = <int32_t*> data_of(labels, cnp.NPY_INT32, self.n_rows)
        self.rows.order = <int32_t*> data_of(order, cnp.NPY_INT32, self.n_rows)
        self.heads = <int32_t*> self.take(max_nodes, sizeof(int32_t))
        self.links = <Link*> self.take(self.n_rows + 2, sizeof(Link))
        self.zeros = self.take(max_nodes, sizeof(double))
        self.tally_of = <int32_t*> self.take(max_nodes, sizeof(int32_t))
        self.store = new_store(self, max_nodes // 2 + 1, self.n_rows + 1)
        if wants_sizes:
            self.sizes = <int32_t*> self.take(max_nodes // 2 + 1, sizeof(int32_t))

    cdef int fill(
        self, const Nodes* tree, const int32_t* leaves, const double* weights
    ) except -1 nogil:
        cdef Rows rows = self.rows
        rows.leaves, rows.weights, self.n_nodes = leaves, weights, 0
        if weights:
            self.n_links = chain_rows(rows, tree.size, <double*> self.zeros, self.heads, self.links)
        else:
            self.n_links = chain_rows(
                rows, tree.size, <int32_t*> self.zeros, self.heads, self.links
            )
        if self.n_links < 0:
            with gil:
                raise ValueError("A row or its leaf is out of range.")
        self.n_nodes, self.is_stored = tree.size, not has_empty_leaf(tree, self.heads)
        if self.is_stored:
            store_tallies(tree, self.heads, self.links, NULL, &self.store, self.tally_of)
        if self.sizes:
            count_sizes(tree, rows, <int32_t*> self.zeros, self.sizes)
        return 0

    cdef Store store_with_borrowing(self, Filler owner, nodes, sources) except *:
        cdef Nodes tree = nodes_of(nodes)
        cdef int32_t* heads = <int32_t*> owner.take(tree.size, sizeof(int32_t))
        cdef Py_ssize_t n_all = self.n_links + links_for_splits(
            &tree, self.heads, self.links, self.n_classes, <int32_t*> self.zeros
        )
        if n_all >= 1 << 30:
            raise MemoryError("The tree has too many nodes and classes to fill its empty leaves.")
        cdef Link* links = <Link*> owner.take(n_all, sizeof(Link))
        with nogil:
            memcpy(heads, self.heads, tree.size * sizeof(int32_t))
            memcpy(links, self.links, self.n_links * sizeof(Link))
            chain_splits(&tree, heads, links, self.n_links)
        if sources is None:
            sources = nearest_marked(nodes, copy_of(heads, tree.size, INT32) != 0)
        cdef const int32_t* source_of = <int32_t*> data_of(sources, cnp.NPY_INT32, tree.size)
        # A chain is stored at most twice, as own and as borrowed counts, and each is written out
        # once more before it is known to be a repeat.
        cdef Store store = new_store(owner, (tree.size + 1) // 2, 3 * n_all)
        self.is_stored = False
        with nogil:
            store_tallies(&tree, heads, links, source_of, &store, self.tally_of)
        return store

    def tallies(self, nodes, sources=None):
        """Of the tree that was filled. A leaf shows the counts of node `sources[leaf]`: by default
        its own or, if it has none, its nearest ancestor's."""
        if len(nodes) != self.n_nodes:
            raise ValueError("This is not the tree that was counted.")
        cdef Store store = self.store
        if sources is not None or not self.is_stored:
            owner = Filler(0, 0)
            store = self.store_with_borrowing(owner, nodes, sources)
        cdef Py_ssize_t n_entries = store.starts[store.count]
        return (
            copy_of(self.tally_of, self.n_nodes, INT32),
            copy_of(store.starts, store.count + 1, INT32),
            copy_of(store.classes, n_entries, INT32), copy_of(store.amounts, n_entries, FLOAT64),
            copy_of(store.totals, store.count, FLOAT64), copy_of(store.is_own, store.count, BOOL),
        )

    def leaf_sizes(self):
        return narrowed(self.sizes, (self.n_nodes + 1) // 2) if self.sizes else None
