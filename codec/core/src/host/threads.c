/* The default parallel-for. Threads live for one call, so the library keeps no state, and survives a fork. */
#include "base/counter.h"
#include "host/host.h"

#if defined(_WIN32)
#include <windows.h>
typedef HANDLE Thread;
#define THREAD_RESULT DWORD WINAPI
#define START(thread, function, argument) \
    ((thread = CreateThread(NULL, 0, function, argument, 0, NULL)) != NULL)
#define JOIN(thread) (WaitForSingleObject(thread, INFINITE), CloseHandle(thread))
#else
#include <pthread.h>
typedef pthread_t Thread;
#define THREAD_RESULT void *
#define START(thread, function, argument) (pthread_create(&thread, NULL, function, argument) == 0)
#define JOIN(thread) pthread_join(thread, NULL)
#endif

typedef struct {
    int threads, count;
    Counter *next;
    void (*task)(void *argument, int index);
    void *argument;
} Team;

/* Splits in two until it is one thread, so that starting many takes logarithmic time. If the system has no
 * more threads to give, those that exist do the work. */
static THREAD_RESULT work(void *argument) {
    const Team *team = argument;
    Team own = *team, other = *team;
    other.threads /= 2;
    own.threads -= other.threads;
    Thread thread;
    if (other.threads && START(thread, work, &other)) {
        work(&own);
        JOIN(thread);
    } else {
        for (int64_t index = counter_add(team->next, 1); index < team->count;
             index = counter_add(team->next, 1))
            team->task(team->argument, (int)index);
    }
    return 0;
}

void isth_run_on_threads(void *user, int threads, int count, void (*task)(void *argument, int index),
                         void *argument) {
    Counter next = {0};
    work(&(Team){threads < count ? threads : count, count, &next, task, argument});
}
