#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for CPU sets */
#endif
#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MAX_THREADS = 256, SPINS_BEFORE_YIELD = 200, SCRATCH_ALIGNMENT = 1024 };

/* Each thread starts on the same share of every job, so that its rows stay in its own cache. */
typedef struct {
    _Atomic uint64_t range; /* the next task << 32 | the end */
    vd_pool * pool;
    pthread_t thread;
    char padding[104]; /* keeps the ranges on separate cache lines */
} worker;

struct vd_pool {
    vd_task * task; /* these four are read only by a thread that holds a task */
    const void * job;
    float * scratch;
    int64_t scratch_step;
    _Atomic int64_t unfinished;
    _Atomic int threads;
    _Atomic bool stopping;
    char padding[64];
    worker workers[];
};

static void wait_a_moment(int * spins) {
    if (++*spins > SPINS_BEFORE_YIELD) sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/* The owner takes tasks from the front of its range and others from the back; -1 if none. */
static int64_t claim(worker * from, bool own) {
    uint64_t range = atomic_load_explicit(&from->range, memory_order_relaxed);
    while (range >> 32 < (uint32_t)range)
        if (atomic_compare_exchange_weak(&from->range, &range,
                                         own ? range + (1ull << 32) : range - 1))
            return own ? (int64_t)(range >> 32) : (uint32_t)range - 1;
    return -1;
}

static bool work(vd_pool * pool, int self) {
    const int threads = pool->threads;
    int64_t done = 0;
    for (int i = 0; i < threads; i++)
        for (int64_t task; (task = claim(&pool->workers[(self + i) % threads], i == 0)) >= 0;
             done++)
            pool->task(pool->job, task, pool->scratch + self * pool->scratch_step);
    if (done) pool->unfinished -= done;
    return done > 0;
}

static void * serve(void * argument) {
    worker * self = argument;
    for (int spins = 0; !self->pool->stopping; wait_a_moment(&spins))
        if (work(self->pool, (int)(self - self->pool->workers))) spins = 0;
    return NULL;
}

/* In a virtual machine, Linux often queues a new thread behind its creator while other CPUs sleep,
 * and moves it only milliseconds later. Barring that CPU for a moment moves it at once. */
static void send_elsewhere(pthread_t thread) {
#ifdef __linux__
    cpu_set_t allowed, others;
    const int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed)) return;
    others = allowed;
    CPU_CLR(here, &others);
    if (!pthread_setaffinity_np(thread, sizeof others, &others))
        pthread_setaffinity_np(thread, sizeof allowed, &allowed);
#else
    (void)thread;
#endif
}

vd_pool * vd_pool_start(int threads) {
    threads = (int)vd_min(vd_max(threads, 1), MAX_THREADS);
    vd_pool * pool = calloc(1, sizeof *pool + threads * sizeof(worker));
    if (!pool) return NULL;
    for (pool->threads = 1; pool->threads < threads; pool->threads++) {
        worker * next = &pool->workers[pool->threads];
        next->pool = pool;
        if (pthread_create(&next->thread, NULL, serve, next)) break;
        send_elsewhere(next->thread);
    }
    return pool;
}

void vd_pool_stop(vd_pool * pool) {
    if (!pool) return;
    pool->stopping = true;
    for (int i = 1; i < pool->threads; i++) pthread_join(pool->workers[i].thread, NULL);
    free(pool);
}

int vd_pool_threads(const vd_pool * pool) {
    return pool->threads;
}

int64_t vd_pool_scratch(const vd_pool * pool, int64_t floats_per_thread) {
    return pool->threads * vd_round_up(floats_per_thread + 1, SCRATCH_ALIGNMENT);
}

void vd_parallel(vd_pool * pool, vd_task * task, const void * job, vd_plan plan, float * scratch) {
    const int threads = pool->threads;
    if (threads == 1 || plan.tasks == 1) {
        for (int64_t i = 0; i < plan.tasks; i++) task(job, i, scratch);
        return;
    }
    pool->task = task;
    pool->job = job;
    pool->scratch = scratch;
    pool->scratch_step = vd_pool_scratch(pool, plan.scratch) / threads;
    pool->unfinished = plan.tasks;
    for (int i = threads - 1; i >= 0; i--)
        pool->workers[i].range = (uint64_t)vd_ceil_div(plan.tasks * i, threads) << 32 |
                                 vd_ceil_div(plan.tasks * (i + 1), threads);
    work(pool, 0);
    for (int spins = 0; pool->unfinished;) wait_a_moment(&spins);
}
