"""Count the classes of the rows that reach a tree's leaves. The layout is in tallies.pxd."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from .arrays cimport data_of
from .nodes cimport Nodes, left_child, nodes_of
from .splitmix cimport scramble

from .nodes import nearest_marked

cnp.import_array()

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


cdef Py_ssize_t chain_rows(
    const int32_t* leaves, const int32_t* labels, const double* weights, const int32_t* order,
    Py_ssize_t n_rows, Py_ssize_t n_nodes, double* zeros, int32_t* heads, Link* links,
) noexcept nogil:
    """Return the number of links, or -1 for an index out of range. Each class, from the last, is
    totalled in `zeros`, and then put at the head of the chains of the leaves that it reached."""
    cdef Py_ssize_t link, first, i = n_rows - 1, n_links = 1
    cdef uint32_t row, leaf
    cdef int32_t label
    cdef double weight, total
    links[0] = Link(0, -1, 0)
    while i >= 0:
        first = n_links
        if <uint32_t> order[i] >= n_rows:
            return -1
        label = labels[order[i]]
        while i >= 0:
            row = order[i]
            if row >= n_rows or labels[row] != label:
                break
            leaf, weight = leaves[row], weights[row]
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
        digest = scramble(digest + bits + links[link].label)
        link = links[link].next
        stop += 1

    cdef uint64_t cell = digest & store.last_cell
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


cdef store_tallies(const Nodes* tree, const int32_t* heads, const Link* links, n_links, sources):
    cdef Py_ssize_t node, source, i = 0, n_leaves = (tree.size + 1) // 2
    cdef const int32_t* source_of = NULL
    if sources is not None:
        source_of = <int32_t*> data_of(sources, cnp.NPY_INT32, tree.size)
    of_node, starts = np.zeros(tree.size, np.int32), np.zeros(n_leaves + 1, np.int32)
    # A chain is stored at most twice, as own and as borrowed counts, and each is written out
    # once more before it is known to be a repeat.
    classes, amounts = np.empty(3 * n_links, np.int32), np.empty(3 * n_links)
    totals, is_own = np.empty(n_leaves), np.empty(n_leaves, np.bool_)
    table = np.zeros(2 << int(n_leaves).bit_length(), np.int32)
    cdef int32_t* tally_of = <int32_t*> cnp.PyArray_DATA(of_node)
    cdef int32_t[::1] leaves = np.empty(n_leaves + 1, np.int32)
    cdef Store store = Store(
        <int32_t*> cnp.PyArray_DATA(starts), <int32_t*> cnp.PyArray_DATA(classes),
        <double*> cnp.PyArray_DATA(amounts), <double*> cnp.PyArray_DATA(totals),
        <uint8_t*> cnp.PyArray_DATA(is_own), 0, <int32_t*> cnp.PyArray_DATA(table), len(table) - 1,
    )
    with nogil:
        for node in range(tree.size):
            leaves[i] = node
            i += left_child(tree, node) == node
        for i in range(n_leaves):
            node = leaves[i]
            source = source_of[node] if source_of else node
            tally_of[node] = store_chain(
                &store, links, heads[source] if 0 <= source < tree.size else 0, source == node
            )
    n_entries = store.starts[store.count]
    return (
        of_node, starts[:store.count + 1].copy(), classes[:n_entries].copy(),
        amounts[:n_entries].copy(), totals[:store.count].copy(), is_own[:store.count].copy(),
    )


def count_leaves(nodes, leaves, labels, weights, order, int n_classes, sources=None):
    """Tally the rows of positive weight. `order` lists the rows by class.

    A leaf shows the counts of node `sources[leaf]`: by default its own or, if it has none, its
    nearest ancestor's.
    """
    cdef Nodes tree = nodes_of(nodes)
    cdef Py_ssize_t n_links, n_more, n_rows = len(leaves)
    cdef const int32_t* leaf_of = <int32_t*> data_of(leaves, cnp.NPY_INT32, n_rows)
    cdef const int32_t* label_of = <int32_t*> data_of(labels, cnp.NPY_INT32, n_rows)
    cdef const int32_t* by_class = <int32_t*> data_of(order, cnp.NPY_INT32, n_rows)
    cdef const double* weight_of = <double*> data_of(weights, cnp.NPY_FLOAT64, n_rows)
    head_array, link_array = np.zeros(tree.size, np.int32), np.empty((n_rows + 1, 2))
    cdef int32_t* heads = <int32_t*> cnp.PyArray_DATA(head_array)
    cdef Link* links = <Link*> cnp.PyArray_DATA(link_array)
    cdef bint borrows
    cdef int32_t[::1] sizes
    cdef double[::1] zeros = np.zeros(tree.size)
    with nogil:
        n_links = chain_rows(
            leaf_of, label_of, weight_of, by_class, n_rows, tree.size, &zeros[0], heads, links
        )
        borrows = has_empty_leaf(&tree, heads)
    if n_links < 0:
        raise ValueError("A row or its leaf is out of range.")

    if borrows or sources is not None:
        sizes = np.empty(tree.size, np.int32)
        n_more = links_for_splits(&tree, heads, links, n_classes, &sizes[0])
        if n_links + n_more >= 1 << 30:
            raise MemoryError("The tree has too many nodes and classes to fill its empty leaves.")
        link_array = np.concatenate([link_array[:n_links], np.empty((n_more, 2))])
        links = <Link*> cnp.PyArray_DATA(link_array)
        with nogil:
            chain_splits(&tree, heads, links, n_links)
        n_links += n_more
        if sources is None:
            sources = nearest_marked(nodes, head_array != 0)
    return store_tallies(&tree, heads, links, n_links, sources)
