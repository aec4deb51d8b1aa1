// Prints the most FLOP/s that one core reaches on independent multiply-adds in registers.

#include <stdio.h>
#include <time.h>

#if defined __AVX512F__
enum { LANES = 16 };
#elif defined __AVX__
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif
enum { CHAINS = 12, STEPS = 200000, ATTEMPTS = 1000 };

typedef float Vector __attribute__((vector_size(4 * LANES)));

// Volatile, so that the compiler can neither foresee nor drop the work.
static volatile float unknown = 0.5f;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static double seconds_for_one_attempt(void) {
  Vector factor = (Vector){0} + unknown, sums[CHAINS];
  for (int chain = 0; chain < CHAINS; chain++) sums[chain] = factor + unknown;
  double started = now();
  for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
    for (int chain = 0; chain < CHAINS; chain++) sums[chain] = sums[chain] * factor + factor;
  }
  Vector total = {0};
#pragma GCC unroll 12
  for (int chain = 0; chain < CHAINS; chain++) total += sums[chain];
  for (int lane = 0; lane < LANES; lane++) unknown = total[lane] / (2 * CHAINS);
  return now() - started;
}

int main(void) {
  double least = seconds_for_one_attempt();
  for (int attempt = 1; attempt < ATTEMPTS; attempt++) {
    double seconds = seconds_for_one_attempt();
    if (seconds < least) least = seconds;
  }
  printf("%g\n", 2.0 * LANES * CHAINS * STEPS / least);
}
