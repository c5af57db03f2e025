/* The native half of a NativeActivity, which runs one job inside the app's process.
 *
 * The job is `.job` in the app's folder: fields of a letter, a length, a colon and that many bytes.
 * L names a library to load, V sets a variable, and each A is a word of a command line. With those
 * the library is a program, and its `main` runs. The folder then gets `.pid`, `.stdout`, `.stderr`
 * and, unless the process dies first, `.status`.
 *
 * It includes no header, so that it compiles without an NDK. Linked with `-z global`, its
 * `__libc_init` and `exit` take the place of bionic's for the app's own libraries, and no others. */

typedef __SIZE_TYPE__ size;
typedef __UINTPTR_TYPE__ address;
typedef struct FILE FILE;

struct activity {
    void *callbacks, *vm, *env, *object;
    const char *folder;
};

struct module {
    address base;
    const char *path;
};

extern char **environ;
int chdir(const char *), close(int), creat(const char *, unsigned), dup2(int, int), getpid(void);
int dprintf(int, const char *, ...), fflush(FILE *), fscanf(FILE *, const char *, ...);
int putenv(char *), rename(const char *, const char *), strcmp(const char *, const char *);
int dl_iterate_phdr(int (*)(struct module *, size, void *), void *);
int pthread_attr_init(void *), pthread_attr_setstacksize(void *, size);
int pthread_create(long *, const void *, void *(*)(void *), void *);
size fread(void *, size, size, FILE *);
FILE *fopen(const char *, const char *);
char *dlerror(void), *strrchr(const char *, int);
void *calloc(size, size), *realloc(void *, size), *dlopen(const char *, int);
void *dlsym(void *, const char *);

enum { RTLD_NOW = 2, CANNOT_START = 127, MAIN_STACK = 8 << 20 };
/* A touch that nobody reads would have the app declared hung. */
enum { NOT_TOUCHABLE = 0x10, KEEP_SCREEN_ON = 0x80 };

static int owner, status_file, word_count;
static char *library, **words;
static void (*real_exit)(int);

void _exit(int status) {
    /* A forked child's end is not the job's. */
    if (getpid() == owner) dprintf(status_file, "%d\n", status & 0xff);
    for (;;) real_exit(status);
}

void _Exit(int status) { _exit(status); }

/* No exit handler runs, as in any app: the system's would destroy what its threads still use. */
void exit(int status) {
    fflush(0);
    _exit(status);
}

/* A program's entry point calls this with its `main`, whether or not it has symbols. */
void __libc_init(void *stack, void *unused, int (*entry)(int, char **, char **), void *arrays) {
    (void)stack, (void)unused, (void)arrays;
    exit(entry(word_count, words, environ));
}

static void refuse(const char *why) {
    dprintf(2, "the app cannot load it: %s\n", why);
    exit(CANNOT_START);
}

static void read_job(FILE *job) {
    char kind;
    size length;
    while (fscanf(job, "%c%zu:", &kind, &length) == 2) {
        char *text = calloc(length + 1, 1);
        if (!text || fread(text, 1, length, job) != length) refuse("its job is cut short");
        if (kind == 'L') library = text;
        if (kind == 'V') putenv(text);
        if (kind == 'A') {
            char **more = realloc(words, (word_count + 2) * sizeof *words);
            if (!more) refuse("there is no memory");
            words = more;
            words[word_count++] = text;
            words[word_count] = 0;
        }
    }
}

static int find_entry(struct module *module, size known, void *entry) {
    (void)known;
    const char *name = module->path ? strrchr(module->path, '/') : 0;
    if (!name || strcmp(name + 1, library)) return 0;
    /* Of either width, the ELF header has it 24 bytes in. */
    *(address *)entry = module->base + *(const address *)(module->base + 24);
    return 1;
}

static void *run(void *job) {
    address entry = 0;
    read_job(job);
    if (!dlopen(library, RTLD_NOW)) refuse(dlerror());
    if (!words) {
        dprintf(1, "the app loaded it\n");
        exit(0);
    }
    if (!dl_iterate_phdr(find_entry, &entry)) refuse("the linker does not list it");
#ifdef __aarch64__
    /* The NDK marks an entry point as the target of a jump, and never of a call. */
    __asm__ volatile("mov x16, %0; br x16" : : "r"(entry) : "x16", "memory");
#else
    ((void (*)(void))entry)();
#endif
    return 0;
}

static void redirect(int stream, const char *file) {
    const int opened = creat(file, 0600);
    dup2(opened, stream);
    close(opened);
}

void ANativeActivity_onCreate(struct activity *activity, void *state, size state_size) {
    (void)state, (void)state_size;
    /* Android creates an activity again after a rotation or a death, and a job runs once. */
    if (chdir(activity->folder) || rename(".job", ".taken")) return;
    real_exit = (void (*)(int))dlsym(dlopen("libc.so", RTLD_NOW), "_exit");
    owner = getpid();
    status_file = creat(".status", 0600);
    redirect(1, ".stdout");
    redirect(2, ".stderr");
    dprintf(creat(".pid", 0600), "%d\n", owner);

    void *android = activity->vm ? dlopen("libandroid.so", RTLD_NOW) : 0;
    if (android) {
        void (*set_flags)(struct activity *, unsigned, unsigned) =
            (void (*)(struct activity *, unsigned, unsigned))dlsym(android, "ANativeActivity_setWindowFlags");
        set_flags(activity, NOT_TOUCHABLE | KEEP_SCREEN_ON, 0);
    }

    /* The main thread has to go on answering the system. */
    long thread, attributes[16];
    pthread_attr_init(attributes);
    pthread_attr_setstacksize(attributes, MAIN_STACK);
    FILE *job = fopen(".taken", "re");
    if (!job || pthread_create(&thread, attributes, run, job)) refuse("its job cannot begin");
}
