# The steps of a tree take microseconds, which is less than waking a thread does. So helpers stay
# awake, and look for work of three sizes, the largest first: one of the round's trees, a node of a
# growing tree, or a task of some thread's step. No thread waits for one that has taken no work.

cdef extern from "waiting.h" nogil:
    void wait_a_while(int64_t n_waits)

# The thread that takes a task, and the split that the task is part of, if any.
cdef struct Worker:
    int thread
    Splitter* splitter

ctypedef void (*Step)(Booster*, int task, Worker worker) noexcept nogil

cdef cppclass Job:
    atomic[uint64_t] unclaimed  # the first task << 32 | the end
    atomic[int] n_unfinished
    Step step
    Booster* booster
    Splitter* splitter
    char padding[88]  # so that no two share a cache line

cdef cppclass Team:
    Job round             # whose tasks are trees
    Job* jobs             # each thread's own
    Splitter* splitters   # likewise
    Booster* boosters     # one for each of the first threads, to lead a tree with
    int n_boosters
    int size
    atomic[int] is_dismissed
    atomic[int] is_poll_due
    atomic[int] is_interrupted
    PyObject* cancel
    PyObject* errors


cdef inline bint work_once(Job* job, int thread) noexcept nogil:
    """The first thread takes tasks from the front and others from the back, so that each mostly
    finds its rows or cells in its own cache."""
    cdef uint64_t tasks = job.unclaimed.load()
    cdef uint32_t first = tasks >> 32, end = <uint32_t> tasks
    if first >= end:
        return False
    if job.unclaimed.compare_exchange_weak(tasks, tasks - 1 if thread else tasks + (1ULL << 32)):
        job.step(job.booster, end - 1 if thread else first, Worker(thread, job.splitter))
        job.n_unfinished.fetch_sub(1)
    return True


cdef inline void offer(
    Job* job, Booster* booster, Splitter* splitter, Step step, int n_tasks
) noexcept nogil:
    job.step, job.booster, job.splitter = step, booster, splitter
    job.n_unfinished.store(n_tasks)
    job.unclaimed.store(n_tasks)


cdef void run_for(
    Splitter* splitter, Booster* booster, Step step, int n_tasks, int64_t work
) noexcept nogil:
    """In the splitter's thread, and in any that are idle."""
    cdef Job* job = &booster.team.jobs[splitter.thread]
    cdef int64_t n_waits = 0
    cdef int task
    if booster.team.size == 1 or n_tasks == 1 or work < TEAM_WORK:
        for task in range(n_tasks):
            step(booster, task, Worker(splitter.thread, splitter))
        return
    offer(job, booster, splitter, step, n_tasks)
    while work_once(job, splitter.thread):
        pass
    while job.n_unfinished.load():
        wait_unless(False, &n_waits)


cdef inline void run(Booster* booster, Step step, int n_tasks, int64_t work) noexcept nogil:
    run_for(booster.leader, booster, step, n_tasks, work)


cdef inline void wait_unless(bint has_worked, int64_t* n_waits) noexcept nogil:
    n_waits[0] = 0 if has_worked else n_waits[0] + 1
    if not has_worked:
        wait_a_while(n_waits[0])


cdef bint help_with_step(Team* team, int thread) noexcept nogil:
    cdef int i
    for i in range(1, team.size):
        if work_once(&team.jobs[(thread + i) % team.size], thread):
            return True
    return False


cdef bint find_work(Team* team, int thread) noexcept nogil:
    cdef int i
    if thread < team.n_boosters and work_once(&team.round, thread):
        return True
    for i in range(team.n_boosters):
        if split_next(&team.boosters[(thread + i) % team.n_boosters], &team.splitters[thread]):
            return True
    return help_with_step(team, thread)


cdef void help_out(Team* team, int thread) noexcept nogil:
    cdef int64_t n_waits = 0
    while not team.is_dismissed.load():
        wait_unless(find_work(team, thread), &n_waits)


cdef void run_round(Team* team, Step step, int n_trees) noexcept nogil:
    """In the first thread."""
    cdef int64_t n_waits = 0
    cdef int tree
    if team.n_boosters == 1:
        for tree in range(n_trees):
            step(team.boosters, tree, Worker(0, NULL))
        return
    offer(&team.round, team.boosters, NULL, step, n_trees)
    while team.round.n_unfinished.load():
        wait_unless(find_work(team, 0), &n_waits)
        poll(team, 0)


cdef inline void poll(Team* team, int thread) noexcept nogil:
    """Signals reach the first thread alone."""
    if thread == 0 and team.is_poll_due.load():
        team.is_poll_due.store(False)
        look_for_interrupt(team)


cdef void look_for_interrupt(Team* team) noexcept with gil:
    try:
        check_interrupt(<object> team.cancel)
    except BaseException as error:
        (<list> team.errors).append(error)
        team.is_interrupted.store(True)
