"""Count the classes of the rows that reach a tree's leaves. The layout is in tallies.pxd."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from .arrays cimport copy_of, data_of, new_array
from .nodes cimport Nodes, left_child, nodes_of
from .vectors.scalars cimport highest_bit

from .nodes import nearest_marked

cnp.import_array()

cdef cnp.dtype BYTE = np.dtype("u1"), BOOL = np.dtype("?")
cdef cnp.dtype INT32 = np.dtype("i4"), FLOAT64 = np.dtype("f8")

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
        digest = (digest + (bits >> 32 ^ bits) + links[link].label) * 0x9E3779B97F4A7C15ULL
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
    memset(store.table, 0, (store.last_cell + 1) * sizeof(int32_t))
    store.count = store.starts[0] = 0
    for node in range(tree.size):
        store.leaves[i], tally_of[node] = node, 0
        i += left_child(tree, node) == node
    for i in range(n_leaves):
        node = store.leaves[i]
        source = sources[node] if sources else node
        tally_of[node] = store_chain(
            store, links, heads[source] if 0 <= source < tree.size else 0, source == node
        )


cdef void* take(list owned, Py_ssize_t size, size_t item_bytes) except NULL:
    owned.append(new_array(size * item_bytes + 1, BYTE))
    return cnp.PyArray_DATA(owned[len(owned) - 1])


cdef Store new_store(list owned, Py_ssize_t n_leaves, Py_ssize_t n_entries) except *:
    cdef Py_ssize_t n_cells = 4 << highest_bit(n_leaves)
    return Store(
        starts=<int32_t*> take(owned, n_leaves + 1, sizeof(int32_t)),
        classes=<int32_t*> take(owned, n_entries, sizeof(int32_t)),
        amounts=<double*> take(owned, n_entries, sizeof(double)),
        totals=<double*> take(owned, n_leaves, sizeof(double)),
        is_own=<uint8_t*> take(owned, n_leaves, 1),
        count=0,
        table=<int32_t*> take(owned, n_cells, sizeof(int32_t)),
        last_cell=n_cells - 1,
        leaves=<int32_t*> take(owned, n_leaves + 1, sizeof(int32_t)),
    )


cdef Store store_with_borrowing(
    list owned, nodes, int32_t* heads, const Link* own_links, Py_ssize_t n_links, int n_classes,
    sources, int32_t* tally_of,
) except *:
    cdef Nodes tree = nodes_of(nodes)
    cdef int32_t* sizes = <int32_t*> take(owned, tree.size, sizeof(int32_t))
    cdef Py_ssize_t n_all = n_links + links_for_splits(&tree, heads, own_links, n_classes, sizes)
    if n_all >= 1 << 30:
        raise MemoryError("The tree has too many nodes and classes to fill its empty leaves.")
    cdef Link* links = <Link*> take(owned, n_all, sizeof(Link))
    with nogil:
        memcpy(links, own_links, n_links * sizeof(Link))
        chain_splits(&tree, heads, links, n_links)
    if sources is None:
        sources = nearest_marked(nodes, copy_of(heads, tree.size, INT32) != 0)
    cdef const int32_t* source_of = <int32_t*> data_of(sources, cnp.NPY_INT32, tree.size)
    # A chain is stored at most twice, as own and as borrowed counts, and each is written out
    # once more before it is known to be a repeat.
    cdef Store store = new_store(owned, (tree.size + 1) // 2, 3 * n_all)
    with nogil:
        store_tallies(&tree, heads, links, source_of, &store, tally_of)
    return store


def count_leaves(nodes, leaves, labels, weights, order, int n_classes, sources=None):
    """Tally the rows of positive weight, or without `weights` all. `order` lists the rows by class.

    A leaf shows the counts of node `sources[leaf]`: by default its own or, if it has none, its
    nearest ancestor's.
    """
    cdef Nodes tree = nodes_of(nodes)
    cdef Rows rows = Rows(len(leaves), NULL, NULL, NULL, NULL)
    rows.leaves = <int32_t*> data_of(leaves, cnp.NPY_INT32, rows.size)
    rows.labels = <int32_t*> data_of(labels, cnp.NPY_INT32, rows.size)
    rows.order = <int32_t*> data_of(order, cnp.NPY_INT32, rows.size)
    if weights is not None:
        rows.weights = <double*> data_of(weights, cnp.NPY_FLOAT64, rows.size)
    owned, of_node = [], new_array(tree.size, INT32)
    cdef int32_t* tally_of = <int32_t*> cnp.PyArray_DATA(of_node)
    cdef int32_t* heads = <int32_t*> take(owned, tree.size, sizeof(int32_t))
    cdef void* zeros = take(owned, tree.size, sizeof(double))
    cdef Link* links = <Link*> take(owned, rows.size + 2, sizeof(Link))
    cdef Store store = new_store(owned, (tree.size + 1) // 2, rows.size + 1)
    cdef Py_ssize_t n_links
    cdef bint borrows = sources is not None
    with nogil:
        if rows.weights:
            n_links = chain_rows(rows, tree.size, <double*> zeros, heads, links)
        else:
            n_links = chain_rows(rows, tree.size, <int32_t*> zeros, heads, links)
        borrows |= has_empty_leaf(&tree, heads)
        if n_links >= 0 and not borrows:
            store_tallies(&tree, heads, links, NULL, &store, tally_of)
    if n_links < 0:
        raise ValueError("A row or its leaf is out of range.")
    if borrows:
        store = store_with_borrowing(
            owned, nodes, heads, links, n_links, n_classes, sources, tally_of
        )

    cdef Py_ssize_t n_entries = store.starts[store.count]
    return (
        of_node, copy_of(store.starts, store.count + 1, INT32),
        copy_of(store.classes, n_entries, INT32), copy_of(store.amounts, n_entries, FLOAT64),
        copy_of(store.totals, store.count, FLOAT64), copy_of(store.is_own, store.count, BOOL),
    )
