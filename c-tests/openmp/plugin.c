/* A library that brings its runtime along, and uses it as it is loaded and when it is called. */

int count_threads(void) {
    int count = 0;
#pragma omp parallel num_threads(2) reduction(+ : count)
    count++;
    return count;
}

__attribute__((constructor)) static void warm_up(void) { count_threads(); }
