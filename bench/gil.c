/* Samples the process's CPU time, and counts how often the running thread holds the GIL. */

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/time.h>

int PyGILState_Check(void);

static atomic_long samples, held;

static void sample(int number)
{
    samples++;
    held += PyGILState_Check();
}

void start(void)
{
    const struct sigaction action = {.sa_handler = sample, .sa_flags = SA_RESTART};
    const struct itimerval often = {{0, 1000}, {0, 1000}};
    samples = held = 0;
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &often, NULL);
}

double stop(void)
{
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    return (double)held / samples;
}
