
/* The search of clforge-opencl, in C: keep the two alike. The macros that it uses stand before
   it in the generated file, and a function for each of OpenCL's after it. */

typedef __SIZE_TYPE__ size;
typedef unsigned long long bits;
typedef void *pointer;

#ifdef _WIN32
pointer LoadLibraryA(const char *name);
pointer GetProcAddress(pointer library, const char *name);
int SwitchToThread(void);
#define dlopen(name, flags) LoadLibraryA(name)
#define dlsym GetProcAddress
#define sched_yield SwitchToThread
#else
pointer dlopen(const char *name, int flags);
pointer dlsym(pointer library, const char *name);
int sched_yield(void);
#endif
char *getenv(const char *name);

/* A shared library must not export these, or a driver's calls to its own functions of the same
   names would come back here. */
#define HIDDEN __attribute__((visibility("hidden")))

#ifdef __APPLE__
enum { LAZY_AND_LOCAL = 1 | 4 };
#else
enum { LAZY_AND_LOCAL = 1 };
#endif

enum {
    CL_INVALID_OPERATION = -59,
    CL_PLATFORM_NOT_FOUND_KHR = -1001,
    CL_PLATFORM_VERSION = 0x0901,
    CL_DEVICE_TYPE_GPU = 1 << 2,
    MAX_PLATFORMS = 64
};
#define CL_DEVICE_TYPE_ALL 0xFFFFFFFFu

typedef pointer lookup(const char *name);
typedef int list_platforms(unsigned room, pointer *platforms, unsigned *count);
typedef int list_devices(pointer platform, bits type, unsigned room, pointer *to, unsigned *count);
typedef int platform_info(pointer platform, unsigned name, size room, pointer to, size *length);

struct driver {
    pointer library;
    /* Pixel's library hands its functions out by name. */
    lookup *gate;
    /* A driver that is meant for a loader has a table, as long as its version says. */
    list_platforms *icd;
    pointer *table;
    int version;
};

static pointer address(const struct driver *driver, const char *name, int slot, int since) {
    pointer found = 0;
    if (driver->icd && slot == 0) return (pointer)driver->icd;
    if (driver->table && since <= driver->version) found = driver->table[slot];
    if (!found && driver->gate) found = driver->gate(name);
    if (!found && driver->library) found = dlsym(driver->library, name);
    return found;
}

static void open_icd(struct driver *driver) {
    lookup *extension = (lookup *)address(driver, ABOUT_clGetExtensionFunctionAddress);
    pointer platform = 0;
    char version[1024];
    if (extension) driver->icd = (list_platforms *)extension("clIcdGetPlatformIDsKHR");
    if (!driver->icd || driver->icd(1, &platform, 0) != 0 || !platform) return;
    driver->table = *(pointer **)platform;
    driver->version = 10;
    platform_info *info = (platform_info *)address(driver, ABOUT_clGetPlatformInfo);
    /* It starts with "OpenCL 1.2". */
    if (info && info(platform, CL_PLATFORM_VERSION, sizeof version, version, 0) == 0)
        driver->version = (version[7] - '0') * 10 + (version[9] - '0');
}

static void open_driver(struct driver *driver, const char *name) {
    driver->library = dlopen(name, LAZY_AND_LOCAL);
    driver->gate = 0;
    driver->icd = 0;
    driver->table = 0;
    if (!driver->library) return;
    void (*enable)(void) = (void (*)(void))dlsym(driver->library, "enableOpenCL");
    if (enable) driver->gate = (lookup *)dlsym(driver->library, "loadOpenCLPointer");
    if (driver->gate) enable();
    if (!address(driver, ABOUT_clGetPlatformIDs)) open_icd(driver);
}

enum offer { NOTHING, PLATFORM, DEVICE, GPU };

static int has(list_devices *devices, pointer platform, bits type) {
    unsigned count = 0;
    return devices && devices(platform, type, 0, 0, &count) == 0 && count > 0;
}

static enum offer examine(const struct driver *driver) {
    list_platforms *list = (list_platforms *)address(driver, ABOUT_clGetPlatformIDs);
    list_devices *devices = (list_devices *)address(driver, ABOUT_clGetDeviceIDs);
    pointer platforms[MAX_PLATFORMS];
    unsigned count = 0;
    if (!list || list(0, 0, &count) != 0 || count == 0) return NOTHING;
    if (count > MAX_PLATFORMS) count = MAX_PLATFORMS;
    if (list(count, platforms, 0) != 0) return NOTHING;
    enum offer offer = PLATFORM;
    for (unsigned i = 0; i < count; i++) {
        if (has(devices, platforms[i], CL_DEVICE_TYPE_GPU)) return GPU;
        if (has(devices, platforms[i], CL_DEVICE_TYPE_ALL)) offer = DEVICE;
    }
    return offer;
}

/* The first library with a GPU, else the first with a device, else the first with a platform. */
static const struct driver *search(void) {
    static const char *const candidates[] = {CANDIDATES};
    static struct driver drivers[sizeof candidates / sizeof *candidates];
    const char *named = getenv(LIBRARY_VARIABLE);
    const int is_named = named && *named;
    const size count = is_named ? 1 : sizeof candidates / sizeof *candidates;
    const struct driver *chosen = 0;
    enum offer best = NOTHING;
    for (size i = 0; i < count && best != GPU; i++) {
        open_driver(&drivers[i], is_named ? named : candidates[i]);
        const enum offer offer = examine(&drivers[i]);
        if (offer > best) {
            best = offer;
            chosen = &drivers[i];
        }
    }
    return chosen;
}

/* Null when there is none. The first caller searches, and the others wait for it. */
static const struct driver *chosen_driver(void) {
    enum { NEW, SEARCHING, DONE };
    static int state = NEW;
    static const struct driver *chosen;
    int expected = NEW;
    if (__atomic_compare_exchange_n(&state, &expected, SEARCHING, 0, __ATOMIC_ACQUIRE,
                                    __ATOMIC_ACQUIRE)) {
        chosen = search();
        __atomic_store_n(&state, DONE, __ATOMIC_RELEASE);
    }
    while (__atomic_load_n(&state, __ATOMIC_ACQUIRE) != DONE) sched_yield();
    return chosen;
}

static pointer resolve(pointer *cached, const char *name, int slot, int since) {
    pointer function = __atomic_load_n(cached, __ATOMIC_ACQUIRE);
    if (!function && chosen_driver()) {
        function = address(chosen_driver(), name, slot, since);
        __atomic_store_n(cached, function, __ATOMIC_RELEASE);
    }
    return function;
}

static int failure(void) {
    return chosen_driver() ? CL_INVALID_OPERATION : CL_PLATFORM_NOT_FOUND_KHR;
}

static int no_platform(unsigned *count) {
    if (count) *count = 0;
    return failure();
}

static pointer no_object(int *error) {
    if (error) *error = failure();
    return 0;
}
