/* With DRIVER, a driver that only tells its name; with GATE too, one behind Pixel's gate.
   Otherwise a program that asks for that name. It includes no header, so it needs no NDK. */
typedef __SIZE_TYPE__ size;

#ifdef GATE
#define EXPORT static
#else
#define EXPORT
#endif

#ifdef DRIVER
int strcmp(const char *left, const char *right);
char *strncpy(char *to, const char *from, size room);

EXPORT int clGetPlatformIDs(unsigned room, const void **to, unsigned *count) {
    if (count) *count = 1;
    if (room) *to = DRIVER;
    return 0;
}

EXPORT int clGetPlatformInfo(const char *platform, unsigned name, size room, char *to, size *used) {
    if (name != 0x0902 || used) return -30;
    strncpy(to, platform, room);
    return 0;
}

#ifdef GATE
static int enabled;

void enableOpenCL(void) { enabled = 1; }

void *loadOpenCLPointer(const char *name) {
    if (enabled && !strcmp(name, "clGetPlatformIDs")) return clGetPlatformIDs;
    return enabled && !strcmp(name, "clGetPlatformInfo") ? clGetPlatformInfo : (void *)0;
}
#endif

#else
int printf(const char *format, ...);
int clGetPlatformIDs(unsigned room, void **to, unsigned *count);
int clGetPlatformInfo(void *platform, unsigned name, size room, char *to, size *used);
int clUnloadPlatformCompiler(void *platform);

int main(void) {
    void *platform = 0;
    char name[64] = "";
    const int listed = clGetPlatformIDs(1, &platform, 0);
    clGetPlatformInfo(platform, 0x0902, sizeof name, name, 0);
    printf("%d %s %d\n", listed, name, clUnloadPlatformCompiler(platform));
    return 0;
}
#endif
