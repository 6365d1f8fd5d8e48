/* The C library's hidden state, and files whose names are put together. */
#define _GNU_SOURCE
#include <errno.h>
#include <math.h>

#include "show.h"

static int compare(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static void input(void) {
    int skipped;
    if (rank != 0) return;
    freopen("input.txt", "r", stdin);
    scanf("%d", &skipped);
    getchar();
    show(getchar_unlocked());
}

static void strings(void) {
    char line[32] = "7,8,9", *names[] = {"b", "ccc", "aa"}, *end;
    strtok(line, ",");
    strtok(NULL, ",");
    show(atoi(strtok(NULL, ",")));
    qsort(names, 3, sizeof *names, compare);
    show(strlen(names[0]));
    strcpy(line, "12abc");
    strtol(line, &end, 10);
    *end = '3';
    show(atoi(line));
    errno = 0;
    strtol("99999999999999999999", NULL, 10);
    show(errno);
    int length = 0;
    const char *format = rank < 9 ? "%d%n" : "";
    snprintf(line, sizeof line, format, 12345, &length);
    show(length);
    setenv("SLICE_TEST", "77", 1);
    show(atoi(getenv("SLICE_TEST")));
    lgamma(-0.5);
    show(signgam + 5);
}

static void pieced_name(void) {
    char name[32];
    int value = 0;
    if (rank != 0) return;
    strcpy(name, "part");
    sprintf(name + 4, "_%d", rank);
    FILE *out = fopen(name, "w");
    fprintf(out, "61\n");
    fclose(out);
    FILE *in = fopen("part_0", "r");
    if (in && fscanf(in, "%d", &value) == 1) show(value);
    remove("part_0");
}

static void hazards(void) {
    /* First, as an unknown function may read any file that was written before it. */
    strings();
    input();
    pieced_name();
}
