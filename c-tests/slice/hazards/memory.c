/* Aliases of every kind. */
#include <ctype.h>
#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#include "show.h"

struct base { int kind; };
struct derived { struct base base; int extra; };
struct link { struct link *next; };
struct item { double weight; int value; struct link link; };
struct pair { int *counts; double *data; };
struct packet { int length; int body[]; };
struct odd { unsigned low : 3, : 2, high : 5; union { int whole; char bytes[4]; }; struct { int x, y; }; };

static struct pair make_pair(int n) { return (struct pair){calloc(n, sizeof(int)), calloc(n, sizeof(double))}; }
static void set_extra(struct base *base) { ((struct derived *)base)->extra = 17; }
static void fill(int n, int grid[n][n], int row[]) { grid[n - 1][1] = 5, row++, row[0] = 6; }
static int by_value(const void *a, const void *b) { return ((const struct item *)a)->value - ((const struct item *)b)->value; }

static void structs(void) {
    struct derived d = {{1}, 2};
    set_extra(&d.base);
    show(d.extra);

    struct item items[3] = {{.value = 9}, {.value = 4}, {0, 6, {NULL}}};
    struct link *link = &items[1].link;
    ((struct item *)((char *)link - offsetof(struct item, link)))->value = 30;
    qsort(items, 3, sizeof *items, by_value);
    show(items[0].value * 100 + items[2].value);

    struct pair p = make_pair(8), q;
    q = p;
    q.counts[2] = 12;
    for (int i = 0; i < 8; i++) q.data[i] = i; /* gone */
    show(p.counts[2] + (make_pair(1).counts != NULL));

    struct { int a, b, c; } three = {0, 0, 0}, other;
    (&three.a)[rank % 2 + 1] = 8;
    memcpy(&other.a, &three.a, sizeof other);
    show(other.b * 2 + other.c);

    struct odd odd = {1, 2, {0}, {0, 0}};
    odd.bytes[0] = 44, odd.high = 9, odd.y = 3;
    show(odd.whole + odd.high + odd.y);

    union { float real; uint32_t bits; } pun;
    pun.real = 1.5f + rank;
    show(pun.bits);

    struct packet *packet = malloc(sizeof *packet + 4 * sizeof(int));
    packet->body[3] = 21;
    show(((int *)(packet + 1))[3]);
}

static void pointers(void) {
    int a = 1, b = 2, *p = &a, **pp = &p, grid[3][3] = {{0}}, row[2] = {0};
    *pp = &b;
    *p = 20;
    show(a + b);
    uintptr_t number = (uintptr_t)&a;
    *(int *)(number ^ 0) = 33;
    show(a);
    int *copy;
    memcpy(&copy, &p, sizeof p);
    *copy += 4;
    show(b);
    fill(3, grid, row);
    show(grid[2][1] * 10 + 1[row]);
    int *grown = malloc(sizeof *grown);
    *grown = 14;
    grown = realloc(grown, 4000 * sizeof *grown);
    show(*grown);
    void *aligned;
    if (posix_memalign(&aligned, 64, 64)) exit(1);
    memset(aligned, 3, 64);
    show(((char *)aligned)[9]);
    int n = 3;
    n += size;
    typedef int line[n];
    n = 0;
    show(sizeof(line));
    _Complex double z = 0;
    __real__ z = 4, __imag__ z = 5;
    show((long)(__real__ z * __imag__ z));
    int shared = 1;
    __atomic_fetch_add(&shared, 5, __ATOMIC_RELAXED), __sync_fetch_and_add(&shared, 2);
    __asm__("" : "+r"(shared));
    show(shared);
}

static void strings(void) {
    char text[40], *end;
    int first, second;
    sprintf(text, "%d,%d;x", 12 + rank, 7);
    strcat(text, "yz");
    show(strtol(text, &end, 10) + *end);
    sscanf(text, "%d,%d", &first, &second);
    strtok(text, ",");
    show(first + second + atoi(strtok(NULL, ";")) + strlen(text));
    *strchr(end + 3, 'y') = 'Q';
    show(tolower(end[4]) + isdigit(text[0]));
    errno = 0;
    first = strtol("99999999999999999999999", NULL, 10);
    show(errno);
    srand(5);
    for (int i = 0; i < 10; i++) second = rand();
    show(rand());
    for (int i = 0; i < 10; i++) second = rand(); /* gone */
}

static void hazards(void) {
    structs();
    pointers();
    strings();
}
