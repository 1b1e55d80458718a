// The ways in which a C++ plugin unwinds its own stack. Each returns how many destructors ran.
#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <stdexcept>

#include <cuda_runtime_api.h>

static int destroyed;

struct Allocation {
    void *address = nullptr;

    Allocation()
    {
        cudaMalloc(&address, 1 << 20);
    }

    ~Allocation()
    {
        destroyed += cudaFree(address) == cudaSuccess;
    }
};

static void fail()
{
    Allocation held;

    throw std::runtime_error("failed");
}

static int catching(void (*body)())
{
    destroyed = 0;
    try {
        body();
    } catch (const std::runtime_error &) {
        return destroyed;
    }
    return -1;
}

static int on_thread(void (*body)())
{
    auto run = [](void *inner) -> void * {
        Allocation held;

        reinterpret_cast<void (*)()>(inner)();
        return nullptr;
    };
    pthread_t thread;

    destroyed = 0;
    pthread_create(&thread, nullptr, run, reinterpret_cast<void *>(body));
    pthread_join(thread, nullptr);
    return destroyed;
}

extern "C" int start()
{
    return cudaFree(nullptr) + (Allocation().address == nullptr);
}

extern "C" int throw_and_catch()
{
    return catching(fail);
}

extern "C" int throw_through_call_once()
{
    static std::once_flag flag;

    return catching([] { std::call_once(flag, fail); });
}

extern "C" int cancel_thread()
{
    return on_thread([] {
        pthread_cancel(pthread_self());
        pause();
    });
}

extern "C" int exit_thread()
{
    return on_thread([] { pthread_exit(nullptr); });
}
