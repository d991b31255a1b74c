/* How a thread waits for another: at first without leaving the processor, and later asleep. */
#ifndef FASTPET_WAITING_H
#define FASTPET_WAITING_H

#include <chrono>
#include <thread>

#include "scalars.h"

INLINE void wait_a_while(int64_t n_waits) {
    if (n_waits > 8000) {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    } else if (n_waits > 2000) {
        std::this_thread::yield();
    } else {
#if defined(__x86_64__) || defined(_M_X64)
        _mm_pause();
#endif
    }
}

#endif
