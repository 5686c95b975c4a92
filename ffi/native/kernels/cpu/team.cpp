// A barrier that spins, then yields or sleeps.
#include "team.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <climits>

namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// A thread spins, then yields, then sleeps. In a virtual machine waking can take longer than the spin, so with no
// yielding between them, one sleep would have the threads put each other to sleep at every barrier.
constexpr auto spin_time = 100us, awake_time = 1000us;
// The engine's work between two passes, a rebuilt graph included, is nearly always shorter.
constexpr auto linger_time = 3ms;

bool changes_soon(const std::atomic<int> &value, int current) {
    for (int i = 0; i < 16; i++) {
        if (value.load(std::memory_order_acquire) != current) return true;
#ifdef __x86_64__
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        asm volatile("yield");
#endif
    }
    return false;
}

}  // namespace

void pl::Team::prepare(int count) { threads = count, prepared++; }

void pl::Team::enter(int thread) {
    if (thread == 0) entered = prepared.load();
    // Pairs with `prepare`. So does ggml's own signal, but a race detector cannot see that.
    else prepared.load();
}

bool pl::Team::shares_core(int thread) const {
    const int16_t own = cores[thread].load(std::memory_order_relaxed);
    for (int other = 0, count = threads; other < count; other++) {
        if (other != thread && cores[other].load(std::memory_order_relaxed) == own) return true;
    }
    return false;
}

void pl::Team::await_round(int thread, int current) {
    const bool shares = shares_core(thread);
    if (!shares && changes_soon(round, current)) return;
    for (auto began = Clock::now(), now = began; now < began + (shares ? spin_time : awake_time); now = Clock::now()) {
        if (shares || now > began + spin_time) sched_yield();
        if (shares ? round != current : changes_soon(round, current)) return;
    }
    sleepers++;
    while (round == current) syscall(SYS_futex, &round, FUTEX_WAIT_PRIVATE, current, nullptr, nullptr, 0);
    sleepers--;
}

void pl::Team::barrier(int thread) {
    const int count = threads.load(std::memory_order_relaxed), current = round.load(std::memory_order_relaxed);
    if (count == 1) return;
    const int16_t core = sched_getcpu();
    if (cores[thread].load(std::memory_order_relaxed) != core) cores[thread].store(core, std::memory_order_relaxed);
    if (++arrived < count) return await_round(thread, current);
    arrived.store(0, std::memory_order_relaxed);
    round++;
    if (sleepers > 0) syscall(SYS_futex, &round, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void pl::Team::leave(int thread, bool linger) {
    const int current = prepared;
    barrier(thread);
    if (thread == 0 || !linger) return;
    for (const auto deadline = Clock::now() + linger_time; !changes_soon(entered, current) && Clock::now() < deadline;)
        sched_yield();
}
