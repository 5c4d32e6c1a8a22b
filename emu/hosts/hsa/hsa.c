/* Stands in for libhsa-runtime64. Signals and queue indices are atomics on memory that both processes map, so they
   are here, and the server uses them too. All else is forwarded. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "bridge.h"

enum { INVALID_ARGUMENT = 0x1001, INVALID_SIGNAL = 0x1006, OUT_OF_RESOURCES = 0x1008, NOT_INITIALIZED = 0x100B };

/* A child of fork inherits libamdhip64's state, with its parent's queues and none of its threads. It must keep off
   those queues, and skip the exit handlers that it inherits, in which libamdhip64 would wait for those threads. */
static bool is_heir;

static void exit_at_once(int status, void *unused) { fflush(NULL), _exit(status); }
static void note_fork(void) { is_heir = true, on_exit(exit_at_once, NULL); }

static int refuse_heir(void) {
    static bool is_told;
    if (!is_told) dprintf(STDERR_FILENO, "rdnasim: not supported: HIP in a child of fork, once its parent has used it\n");
    is_told = true;
    return NOT_INITIALIZED;
}

/* For functions that have no way to fail. */
static void end_heir(void) {
    if (is_heir) refuse_heir(), _exit(70);
}

#define bridge_send(...) (is_heir ? refuse_heir() : bridge_send(__VA_ARGS__))
#include "functions.h"

#define ORDER __ATOMIC_SEQ_CST /* serves for every weaker one */
#define LOADS(F, op) F(op, relaxed) F(op, acquire) F(op, scacquire)
#define STORES(F, op) F(op, relaxed) F(op, release) F(op, screlease)
#define UPDATES(F, op) LOADS(F, op) F(op, release) F(op, screlease) F(op, acq_rel) F(op, scacq_screl)

/* amd_signal_t. All lie in one array, of which `index` counts the entries. The first entry's `changes` is the futex on
   which all waiters sleep, each with a bit for each signal that it waits for. */
typedef struct {
    int64_t kind, value, mailbox;
    uint32_t index, changes;
    uint64_t rest[4];
} signal;
enum { DOORBELL = -1 };
enum { EQUAL, UNEQUAL, LESS, NOT_LESS };

#define NEW_HANDLER (1u << 31) /* the one bit that no signal has */

static uint32_t *futex_of(signal *s) { return &(s - s->index)->changes; }
static uint32_t bit_of(signal *s) { return s->index ? 1u << s->index % 31 : FUTEX_BITSET_MATCH_ANY; }

static void wake_bits(uint32_t *futex, uint32_t bits) {
    __atomic_fetch_add(futex, 1, ORDER);
    syscall(SYS_futex, futex, FUTEX_WAKE_BITSET, INT_MAX, NULL, NULL, bits);
}

static int64_t wake(signal *s, int64_t result) { return wake_bits(futex_of(s), bit_of(s)), result; }

/* A doorbell keeps the last packet's number, even if two threads ring it out of turn. */
static void store(signal *s, int64_t value) {
    end_heir();
    int64_t old = __atomic_load_n(&s->value, ORDER);
    while ((s->kind != DOORBELL || old < value) && !__atomic_compare_exchange_n(&s->value, &old, value, 0, ORDER, ORDER));
}

static bool holds(int64_t value, int condition, int64_t other) {
    return condition < LESS ? (value == other) == (condition == EQUAL) : (value < other) == (condition == LESS);
}

BRIDGE_EXPORT uint32_t hsa_amd_signal_wait_any(uint32_t count, signal **signals, const int *conditions,
                                               const int64_t *others, uint64_t nanoseconds, int style, int64_t *value) {
    struct timespec end;
    end_heir();
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_nsec += nanoseconds % 1000000000;
    end.tv_sec += nanoseconds / 1000000000 + end.tv_nsec / 1000000000, end.tv_nsec %= 1000000000;
    while (count) {
        uint32_t *futex = futex_of(signals[0]), changes = __atomic_load_n(futex, ORDER), bits = 0;
        for (uint32_t n = 0; n < count; bits |= bit_of(signals[n++])) {
            int64_t seen = __atomic_load_n(&signals[n]->value, ORDER);
            if (value) *value = seen;
            if (holds(seen, conditions[n], others[n])) return n;
        }
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (now.tv_sec > end.tv_sec || (now.tv_sec == end.tv_sec && now.tv_nsec >= end.tv_nsec)) break;
        syscall(SYS_futex, futex, FUTEX_WAIT_BITSET, changes, &end, NULL, bits);
    }
    return UINT32_MAX;
}

#define SIGNAL(op, order) BRIDGE_EXPORT int64_t hsa_signal_##op##_##order
#define LOAD(op, order) SIGNAL(op, order)(signal *s) { return __atomic_load_n(&s->value, ORDER); }
#define STORE(op, order) SIGNAL(op, order)(signal *s, int64_t v) { return store(s, v), wake(s, 0); }
#define SILENT_STORE(op, order) SIGNAL(op, order)(signal *s, int64_t v) { return store(s, v), 0; }
#define UPDATE(op, order) SIGNAL(op, order)(signal *s, int64_t v) { return wake(s, atomic_##op(&s->value, v, ORDER)); }
#define CAS(op, order) \
    SIGNAL(op, order)(signal *s, int64_t old, int64_t v) { return wake(s, __sync_val_compare_and_swap(&s->value, old, v)); }
#define WAIT(op, order)                                                            \
    SIGNAL(op, order)(signal *s, int condition, int64_t v, uint64_t nanoseconds) { \
        int64_t seen;                                                              \
        hsa_amd_signal_wait_any(1, &s, &condition, &v, nanoseconds, 0, &seen);     \
        return seen;                                                               \
    }
#define atomic_add __atomic_fetch_add
#define atomic_subtract __atomic_fetch_sub
#define atomic_and __atomic_fetch_and
#define atomic_or __atomic_fetch_or
#define atomic_xor __atomic_fetch_xor
#define atomic_exchange __atomic_exchange_n
LOADS(LOAD, load) LOADS(WAIT, wait) STORES(STORE, store) STORES(SILENT_STORE, silent_store) UPDATES(CAS, cas)
UPDATES(UPDATE, add) UPDATES(UPDATE, subtract) UPDATES(UPDATE, exchange)
UPDATES(UPDATE, and) UPDATES(UPDATE, or) UPDATES(UPDATE, xor)

/* The words of amd_queue_t. */
enum { write_index = 7, read_index = 16 };
#define QUEUE(op, index, order) BRIDGE_EXPORT uint64_t hsa_queue_##op##_##index##_##order
#define LOAD_INDEX(index, order) QUEUE(load, index, order)(uint64_t *q) { return __atomic_load_n(q + index, ORDER); }
#define STORE_INDEX(index, order) \
    QUEUE(store, index, order)(uint64_t *q, uint64_t v) { return __atomic_exchange_n(q + index, v, ORDER); }
#define ADD_INDEX(index, order) \
    QUEUE(add, index, order)(uint64_t *q, uint64_t v) { return end_heir(), __atomic_fetch_add(q + index, v, ORDER); }
#define CAS_INDEX(index, order) \
    QUEUE(cas, index, order)(uint64_t *q, uint64_t old, uint64_t v) { return __sync_val_compare_and_swap(q + index, old, v); }
LOADS(LOAD_INDEX, read_index) LOADS(LOAD_INDEX, write_index) STORES(STORE_INDEX, read_index)
STORES(STORE_INDEX, write_index) UPDATES(ADD_INDEX, write_index) UPDATES(CAS_INDEX, write_index)

/* Handlers of signals. libamdhip64 sets one for each synchronisation, which a way through the server would double. */
typedef struct handler {
    signal *s;
    int condition;
    int64_t other;
    bool (*function)(int64_t, void *); /* true if it wants to be called again */
    void *data;
    struct handler *next;
} handler;
static handler *handlers, **last_handler = &handlers;
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER, handling = PTHREAD_MUTEX_INITIALIZER;

BRIDGE_EXPORT int hsa_amd_signal_async_handler(signal *s, int condition, int64_t other, void *function, void *data) {
    if (!s) return INVALID_SIGNAL;
    if (!function || (unsigned)condition > NOT_LESS) return INVALID_ARGUMENT;
    handler *new = malloc(sizeof *new);
    if (!new) return OUT_OF_RESOURCES;
    *new = (handler){s, condition, other, function, data};
    pthread_mutex_lock(&listing);
    *last_handler = new, last_handler = &new->next;
    pthread_mutex_unlock(&listing);
    wake_bits(futex_of(s), NEW_HANDLER);
    return 0;
}

/* Takes the oldest handler that is due off the list. If none is, `bits` has those of all their signals. */
static handler *take_due(int64_t *value, uint32_t *bits) {
    pthread_mutex_lock(&listing);
    handler **link = &handlers, *due;
    for (; (due = *link); link = &due->next, *bits |= bit_of(due->s))
        if (holds(*value = __atomic_load_n(&due->s->value, ORDER), due->condition, due->other)) break;
    if (due && !(*link = due->next)) last_handler = link;
    pthread_mutex_unlock(&listing);
    return due;
}

static void *run_handlers(void *any_signal) {
    for (uint32_t *futex = futex_of(any_signal);;) {
        uint32_t changes = __atomic_load_n(futex, ORDER), bits = NEW_HANDLER;
        int64_t value;
        pthread_mutex_lock(&handling);
        handler *due = take_due(&value, &bits);
        if (due && due->function(value, due->data))
            hsa_amd_signal_async_handler(due->s, due->condition, due->other, due->function, due->data);
        pthread_mutex_unlock(&handling);
        if (due) free(due);
        else syscall(SYS_futex, futex, FUTEX_WAIT_BITSET, changes, NULL, NULL, bits);
    }
}

/* Once this returns none is running, so the program may destroy what they use. */
static void forget_handlers(void) {
    pthread_mutex_lock(&handling), pthread_mutex_lock(&listing);
    for (handler *each; (each = handlers); free(each)) handlers = each->next;
    last_handler = &handlers;
    pthread_mutex_unlock(&listing), pthread_mutex_unlock(&handling);
}

/* The thread on which the server tells the program of a queue's errors. */
static void *await_callbacks(void *unused) { return bridge_call("await_callbacks", 0), unused; }

static int start_threads(signal *any) {
    pthread_t thread;
    pthread_atfork(NULL, NULL, note_fork);
    return pthread_create(&thread, NULL, await_callbacks, NULL) || pthread_detach(thread) ||
           pthread_create(&thread, NULL, run_handlers, any) || pthread_detach(thread);
}

BRIDGE_EXPORT int hsa_init(void) { return bridge_call("hsa_init", (uintptr_t)start_threads); }
BRIDGE_EXPORT int hsa_shut_down(void) { return bridge_call("hsa_shut_down", (uintptr_t)forget_handlers); }

/* libamdhip64 asks for the times of packets whether or not the program does, so only here can it be told that a
   program reads one. A library that was opened privately has its own way to the real function. */
BRIDGE_EXPORT int hipEventElapsedTime(float *milliseconds, void *start, void *stop) {
    int (*real)(float *, void *, void *) = dlsym(RTLD_NEXT, __func__);
    Dl_info caller;
    if (!real && dladdr(__builtin_return_address(0), &caller))
        real = dlsym(dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD), __func__);
    int status = real(milliseconds, start, stop);
    if (!status) bridge_call("time_is_read", 0);
    return status;
}
