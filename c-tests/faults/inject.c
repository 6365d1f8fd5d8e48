/* Preloaded beside the tracer, this makes the system fail it, and it alone, as FAULT says.
 *   threads: no thread can be made.
 *   quota:   writes to the trace fail once 30 kB are written.
 *   stall:   they never return instead. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static int fault_is(const char *name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    Dl_info owner;
    if (fault_is("threads") && dladdr(start, &owner) && strstr(owner.dli_fname, "libmpitrace")) return EAGAIN;
    return REAL(pthread_create)(thread, attributes, start, argument);
}

static int refuses(int descriptor, size_t bytes) {
    static _Atomic size_t written;
    char link[64], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "/traces/")) return 0;
    if (atomic_fetch_add(&written, bytes) < 30000) return 0;
    while (fault_is("stall")) sleep(1);
    errno = EDQUOT;
    return fault_is("quota");
}

ssize_t write(int descriptor, const void *data, size_t bytes) {
    return refuses(descriptor, bytes) ? -1 : REAL(write)(descriptor, data, bytes);
}

ssize_t pwrite64(int descriptor, const void *data, size_t bytes, off64_t offset) {
    return refuses(descriptor, bytes) ? -1 : REAL(pwrite64)(descriptor, data, bytes, offset);
}
