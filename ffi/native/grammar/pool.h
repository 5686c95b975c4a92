// A bounded pool of threads with large stacks. A thread starts when all are busy, and ends when it has long been idle.
#pragma once

#include "plumbline.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace pl {

class Pool {
  public:
    Pool(size_t most_threads, size_t stack_bytes) : most_threads(most_threads), stack_bytes(stack_bytes) {}

    // Tasks begin in order, and must not throw. This throws only if there is no thread and none can be started.
    void submit(std::function<void()> task) {
        std::unique_lock lock(mutex);
        if (tasks.size() + working >= threads && threads < most_threads) {
            try {
                pthread_detach(start_thread(stack_bytes, [this] { serve(); }));
                threads++;
            } catch (const std::exception &) {
                if (threads == 0) throw;
            }
        }
        tasks.push_back(std::move(task));
        lock.unlock();
        arrived.notify_one();
    }

  private:
    void serve() {
        std::unique_lock lock(mutex);
        while (arrived.wait_for(lock, std::chrono::seconds(10), [&] { return !tasks.empty(); })) {
            auto task = std::move(tasks.front());
            tasks.pop_front();
            working++;
            lock.unlock();
            task();
            task = nullptr;
            lock.lock();
            working--;
        }
        threads--;
    }

    const size_t most_threads, stack_bytes;
    std::mutex mutex;
    std::condition_variable arrived;
    std::deque<std::function<void()>> tasks;
    size_t threads = 0, working = 0;
};

}  // namespace pl
