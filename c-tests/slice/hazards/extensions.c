/* The corners of C, and what GCC adds to it. */
#include <complex.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "show.h"

struct link { struct link *next; };
struct item { int weight; struct link link; int tail[]; };
struct bits { unsigned low : 3, : 2, high : 9; union { int whole; short half[2]; }; };
struct span { int *first; long length; };
typedef int quad __attribute__((vector_size(16)));

static int doubled(int x) { return 2 * x; }
static int floored(double x) { return (int)x; }
static int (*chooser(int which))(int) { return which ? doubled : abs; }

static void fill_from(va_list list) {
    va_list copy;
    va_copy(copy, list);
    struct span span = va_arg(copy, struct span);
    span.first[span.length - 1] = va_arg(copy, double);
    va_end(copy);
}

static void fill(int unused, ...) {
    va_list list;
    va_start(list, unused);
    fill_from(list);
    va_end(list);
}

static void choices(void) {
    int kept = 0, one = 1;
    kept = 17;
    one ?: (kept = 3);
    show(kept);
    kept = 18;
    __builtin_choose_expr(1, one, (kept = 4));
    show(kept);
    kept = 19;
    (void)_Generic(one, int: one, default: (kept = 5));
    show(kept);
    kept = 20;
    (void)sizeof(kept = 6);
    show(kept);
    kept = 21;
    (void)__builtin_constant_p(kept = 7);
    show(kept);
    kept = 22;
    (void)(__typeof__(kept = 8))one;
    show(kept);
    kept = 23;
    int rows[one + 1][one + 1];
    (void)sizeof(rows[kept++ % 2]);
    show(kept);
    show(_Generic(kept, int: doubled, double: floored)(kept) + chooser(rank)(-4));
}

static void layouts(void) {
    struct item *item = calloc(1, sizeof *item + 2 * sizeof(int));
    struct link *link = &item->link;
    ((struct item *)((char *)link - offsetof(struct item, link)))->weight = 31;
    item->tail[1] = 32;
    show(item->weight), show(((int *)(item + 1))[1]);

    struct bits bits = {1, 2, {0}};
    bits.high = 300, bits.half[0] = 33;
    show(bits.high + bits.whole);

    int target = 0, cells[3] = {0};
    uintptr_t hidden = (uintptr_t)&target ^ 0x55;
    *(int *)(hidden ^ 0x55) = 34;
    show(target);
    char text[32];
    void *parsed;
    snprintf(text, sizeof text, "%p", (void *)&target);
    sscanf(text, "%p", &parsed);
    *(int *)parsed = 36;
    show(target);
    int *copy, *original = &target;
    for (size_t i = 0; i < sizeof copy; i++) ((char *)&copy)[i] = ((char *)&original)[i];
    *copy = 37;
    show(target);
    fill(0, (struct span){cells, 3}, 38.0);
    show(cells[2]);
}

static void builtins(void) {
    _Atomic int counter = 0;
    int expected = 41, sum = 0;
    atomic_fetch_add(&counter, 41);
    atomic_compare_exchange_strong(&counter, &expected, 42);
    counter++;
    show(atomic_load(&counter));
    int *_Atomic shared = &sum;
    shared[0] = 44;
    show(sum);
    __builtin_add_overflow(expected, 3, &sum);
    show(sum);
    double complex z = 1;
    __imag__ z = 45;
    show(cimag(z));
    quad four = {0};
    four[2] = 46;
    four += four;
    show(four[2]);
    __asm__("" : "=r"(sum) : "0"(expected + 6));
    show(sum);
    long noise = 0;
    for (int i = 0; i < 100; i++) __builtin_mul_overflow(noise, i, &noise); /* gone */
}

static int duff(int count) {
    int total = 0, rounds = (count + 3) / 4;
    switch (count % 4) {
    case 0: do { total += 1;
    case 3: total += 2;
    case 1 ... 2: total += 3;
        } while (--rounds > 0);
    }
    return total;
}

static int threaded(int n) {
    static void *steps[] = {&&again, &&done};
    int total = 0;
again:
    total += n;
    goto *steps[--n == 0];
done:
    return total;
}

static void hazards(void) {
    choices();
    layouts();
    builtins();
    show(duff(7 + rank)), show(threaded(5));
}
