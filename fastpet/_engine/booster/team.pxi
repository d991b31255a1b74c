# The steps of a tree take microseconds, which is less than waking a thread does. So helpers stay
# awake, and claim tasks from a shared counter. The leader never waits for one that has no task.

cdef extern from "waiting.h" nogil:
    void wait_a_while(int64_t n_waits)

ctypedef void (*Step)(Booster*, int task, int thread) noexcept nogil

cdef cppclass Team:
    atomic[uint64_t] unclaimed  # the first task << 32 | the end
    atomic[int] n_unfinished
    atomic[int] is_dismissed
    Step step
    int size


cdef inline bint work_once(Booster* booster, int thread) noexcept nogil:
    """The leader takes tasks from the front and helpers from the back, so that each mostly finds
    its rows or cells in its own cache."""
    cdef Team* team = booster.team
    cdef uint64_t tasks = team.unclaimed.load()
    cdef uint32_t first = tasks >> 32, end = <uint32_t> tasks
    if first >= end:
        return False
    if team.unclaimed.compare_exchange_weak(tasks, tasks - 1 if thread else tasks + (1ULL << 32)):
        team.step(booster, end - 1 if thread else first, thread)
        team.n_unfinished.fetch_sub(1)
    return True


cdef void run(Booster* booster, Step step, int n_tasks, int64_t work) noexcept nogil:
    cdef Team* team = booster.team
    cdef int64_t n_waits = 0
    cdef int task
    if team.size == 1 or n_tasks == 1 or work < TEAM_WORK:
        for task in range(n_tasks):
            step(booster, task, 0)
        return
    team.step = step
    team.n_unfinished.store(n_tasks)
    team.unclaimed.store(n_tasks)
    while work_once(booster, 0):
        pass
    while team.n_unfinished.load():
        n_waits += 1
        wait_a_while(n_waits)


cdef void help_out(Booster* booster, int thread) noexcept nogil:
    cdef int64_t n_waits = 0
    while not booster.team.is_dismissed.load():
        n_waits = 0 if work_once(booster, thread) else n_waits + 1
        if n_waits:
            wait_a_while(n_waits)
