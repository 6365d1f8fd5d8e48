/* Named regions for mpitrace, in C and C++. There is nothing to link, and without libmpitrace.so
 * these functions do nothing. With a C library older than glibc 2.34, add -ldl.
 *
 *     mpitrace_begin("solve");            mpitrace_begin_int("level", 3);
 *     ...                                 ...
 *     mpitrace_end("solve");              mpitrace_end("level");
 *
 * Regions nest, and belong to the thread that begins them. Define MPITRACE_DISABLE to compile them out.
 */
#ifndef MPITRACE_H
#define MPITRACE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#ifndef MPITRACE_DISABLE
#include <dlfcn.h>
#endif

#define MPITRACE_INLINE_ static __inline__ __attribute__((unused, no_instrument_function))

#ifdef __cplusplus
extern "C" {
#endif
typedef void (*mpitrace_begin_t_)(const char *, size_t, const int64_t *, const char *, size_t);
typedef void (*mpitrace_end_t_)(const char *, size_t);
#ifdef __cplusplus
}
#endif

/* Looks a function of the library up, once. A weak symbol would not do: the linker of a program that
 * is not position-independent settles it as absent. */
MPITRACE_INLINE_ void *mpitrace_find_(void **known, const char *symbol) {
#ifdef MPITRACE_DISABLE
    (void)known;
    (void)symbol;
    return NULL;
#else
    void *found = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (!found) {
        found = dlsym(dlopen(NULL, RTLD_LAZY), symbol);
        if (!found) {
            dlerror();
            found = known;
        }
        __atomic_store_n(known, found, __ATOMIC_RELAXED);
    }
    return found == known ? NULL : found;
#endif
}

MPITRACE_INLINE_ void mpitrace_begin_(const char *name, const int64_t *number, const char *text) {
    static void *known;
    void *found = mpitrace_find_(&known, "mpitrace_region_begin");
    mpitrace_begin_t_ begin;
    memcpy(&begin, &found, sizeof begin);
    if (found && name) begin(name, strlen(name), number, text, text ? strlen(text) : 0);
}

/* Begins a region. */
MPITRACE_INLINE_ void mpitrace_begin(const char *name) { mpitrace_begin_(name, NULL, NULL); }

/* Begins a region that the profile keeps apart for each value. */
MPITRACE_INLINE_ void mpitrace_begin_int(const char *name, int64_t value) { mpitrace_begin_(name, &value, NULL); }
MPITRACE_INLINE_ void mpitrace_begin_string(const char *name, const char *value) {
    mpitrace_begin_(name, NULL, value);
}

/* Ends the innermost region of this name, and any that are still open within it. */
MPITRACE_INLINE_ void mpitrace_end(const char *name) {
    static void *known;
    void *found = mpitrace_find_(&known, "mpitrace_region_end");
    mpitrace_end_t_ end;
    memcpy(&end, &found, sizeof end);
    if (found && name) end(name, strlen(name));
}

#if defined(__cplusplus) && __cplusplus >= 201103L
#define MPITRACE_PLAIN_ __attribute__((no_instrument_function))
namespace mpitrace {
/* A region that ends with its scope: `mpitrace::Region region("solve");`. The name must outlive it. */
class Region {
  public:
    MPITRACE_PLAIN_ explicit Region(const char *name) : name_(name) { mpitrace_begin(name); }
    template <typename Integer, typename = decltype(Integer() % 1)>
    MPITRACE_PLAIN_ Region(const char *name, Integer value) : name_(name) {
        mpitrace_begin_int(name, static_cast<int64_t>(value));
    }
    MPITRACE_PLAIN_ Region(const char *name, const char *value) : name_(name) { mpitrace_begin_string(name, value); }
    MPITRACE_PLAIN_ ~Region() { mpitrace_end(name_); }
    Region(const Region &) = delete;
    Region &operator=(const Region &) = delete;

  private:
    const char *name_;
};
} // namespace mpitrace
#endif

#endif
