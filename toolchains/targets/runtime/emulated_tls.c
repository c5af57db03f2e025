/* Thread-local variables for C, as clang's -femulated-tls calls for them.
 * Android's loader has no native ones before API level 29. */

#include <stddef.h>

void abort(void);
void free(void *);
void *memalign(size_t alignment, size_t size);
void *realloc(void *, size_t);
void *memcpy(void *, const void *, size_t);
void *memset(void *, int, size_t);
int pthread_once(int *control, void (*routine)(void));
int pthread_key_create(int *key, void (*destructor)(void *));
int pthread_key_delete(int key);
void *pthread_getspecific(int key);
int pthread_setspecific(int key, const void *value);

/* The compiler emits one for each variable. `number` starts as 0 and is the runtime's to use. */
struct variable {
    size_t size, alignment, number;
    const void *initial;
};

/* One thread's copies, by number less one. */
struct copies {
    size_t count;
    int last_round;
    void *of[];
};

static int key, has_key, key_once;
static size_t numbers_given;

/* Other keys' destructors may still read the variables, so wait for a second round. */
static void free_copies(void *value) {
    struct copies *copies = value;
    if (!copies->last_round++) {
        pthread_setspecific(key, copies);
        return;
    }
    for (size_t index = 0; index < copies->count; index++) free(copies->of[index]);
    free(copies);
}

static void create_key(void) {
    if (pthread_key_create(&key, free_copies)) abort();
    has_key = 1;
}

/* A thread that ends after its library was unloaded must not call into it. */
__attribute__((destructor)) static void delete_key(void) {
    if (has_key) pthread_key_delete(key);
}

static size_t number_of(struct variable *variable) {
    size_t number = __atomic_load_n(&variable->number, __ATOMIC_ACQUIRE);
    if (number) return number;
    size_t fresh = __atomic_add_fetch(&numbers_given, 1, __ATOMIC_RELAXED);
    int won = __atomic_compare_exchange_n(&variable->number, &number, fresh, 0, __ATOMIC_ACQ_REL,
                                          __ATOMIC_ACQUIRE);
    return won ? fresh : number;
}

static struct copies *copies_up_to(size_t number) {
    pthread_once(&key_once, create_key);
    struct copies *copies = pthread_getspecific(key);
    size_t had = copies ? copies->count : 0;
    if (number <= had) return copies;
    size_t count = 2 * number;
    copies = realloc(copies, sizeof *copies + count * sizeof(void *));
    if (!copies) abort();
    if (!had) copies->last_round = 0;
    memset(copies->of + had, 0, (count - had) * sizeof(void *));
    copies->count = count;
    pthread_setspecific(key, copies);
    return copies;
}

/* Exported, so that the files which share a variable also share the numbers. */
__attribute__((visibility("default"))) void *__emutls_get_address(struct variable *variable) {
    size_t number = number_of(variable);
    void **copy = &copies_up_to(number)->of[number - 1];
    if (!*copy) {
        *copy = memalign(variable->alignment, variable->size ? variable->size : 1);
        if (!*copy) abort();
        if (variable->initial)
            memcpy(*copy, variable->initial, variable->size);
        else
            memset(*copy, 0, variable->size);
    }
    return *copy;
}
