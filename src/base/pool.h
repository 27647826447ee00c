/* The threads of one vd_run_compute call.
 *
 * ggml's own threads meet at a spinning barrier after every node, which costs milliseconds when
 * the CPUs are shared. Here the caller waits only for tasks that were really begun, so a thread
 * that gets no CPU delays nobody. */
#pragma once

#include "base/base.h"

typedef void vd_task(const void * job, int64_t index, float * scratch);

typedef struct {
    int64_t tasks;
    int64_t scratch; /* floats for each thread */
} vd_plan;

typedef struct vd_pool vd_pool;

/* Starts threads - 1 workers, or fewer if the system refuses. Returns NULL when out of memory. */
vd_pool * vd_pool_start(int threads);
void vd_pool_stop(vd_pool * pool);
int vd_pool_threads(const vd_pool * pool);

/* Runs every task of the plan. `scratch` holds vd_pool_scratch(pool, plan.scratch) floats. */
void vd_parallel(vd_pool * pool, vd_task * task, const void * job, vd_plan plan, float * scratch);
int64_t vd_pool_scratch(const vd_pool * pool, int64_t floats_per_thread);
