/* A phone's driver with one GPU, which knows the answers of the probe's two kernels and compiles
   nothing. With PICKY it crashes in an app. It includes no header, so it needs no NDK. */
typedef __SIZE_TYPE__ size;
typedef unsigned long long bits;

void *malloc(size), *memcpy(void *, const void *, size);
int access(const char *, int);

enum { INVALID_VALUE = -30, GROUP = 4 };
static void *arguments[3];
static int is_fp32, handle;

static int answer(const void *value, size length, size room, void *to, size *used) {
    if (used) *used = length;
    if (to && room < length) return INVALID_VALUE;
    if (to) memcpy(to, value, length);
    return 0;
}

static int one(unsigned room, void **to, unsigned *count) {
    if (count) *count = 1;
    if (room) *to = &handle;
    return 0;
}

static void *made(void *object, int *error) {
    if (error) *error = 0;
    return object;
}

#define ANSWER(value) answer(&(value), sizeof(value), room, to, used)

int clGetPlatformIDs(unsigned room, void **to, unsigned *count) {
#ifdef PICKY
    if (access(".pid", 0) == 0) __builtin_trap();
#endif
    return one(room, to, count);
}

int clGetDeviceIDs(void *platform, bits type, unsigned room, void **to, unsigned *count) {
    return one(room, to, count);
}

int clGetPlatformInfo(void *platform, unsigned name, size room, void *to, size *used) {
    return ANSWER("OpenCL 1.2 stand-in");
}

int clGetDeviceInfo(void *device, unsigned name, size room, void *to, size *used) {
    const bits gpu = 4;
    return name == 0x1000 ? ANSWER(gpu) : name == 0x102B ? ANSWER("Stand-in") : INVALID_VALUE;
}

int clGetKernelWorkGroupInfo(void *kernel, void *device, unsigned name, size room, void *to, size *used) {
    const bits group = GROUP;
    return answer(&group, room, room, to, used);
}

void *clCreateContext(void *a, unsigned b, void *c, void *d, void *e, int *error) { return made(&handle, error); }
void *clCreateCommandQueue(void *a, void *b, bits c, int *error) { return made(&handle, error); }
void *clCreateProgramWithSource(void *a, unsigned b, void *c, void *d, int *error) { return made(&handle, error); }
void *clCreateBuffer(void *a, bits b, size bytes, void *c, int *error) { return made(malloc(bytes), error); }

void *clCreateKernel(void *program, const char *name, int *error) {
    is_fp32 = 0;
    return made(&handle, error);
}

int clSetKernelArg(void *kernel, unsigned index, size length, void *const *value) {
    if (value) arguments[index] = *value;
    is_fp32 |= index == 2;
    return 0;
}

int clEnqueueWriteBuffer(void *queue, void *buffer, unsigned blocks, size offset, size bytes, void *from) {
    memcpy(buffer, from, bytes);
    return 0;
}

int clEnqueueReadBuffer(void *queue, void *buffer, unsigned blocks, size offset, size bytes, void *to) {
    memcpy(to, buffer, bytes);
    return 0;
}

int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned axes, void *offset, const size *all,
                           const size *group) {
    for (size item = 0; item < *all; item++) {
        const size mirrored = item / *group * *group + *group - 1 - item % *group;
        if (is_fp32) ((float *)arguments[1])[item] = ((float *)arguments[0])[mirrored] * 0.5f + 3;
        else ((__fp16 *)arguments[1])[item] = ((__fp16 *)arguments[0])[item] * 0.5f + 3;
    }
    return 0;
}

#define SUCCEEDS(name) int name(void) { return 0; }
SUCCEEDS(clBuildProgram) SUCCEEDS(clFinish) SUCCEEDS(clReleaseContext) SUCCEEDS(clReleaseKernel)
SUCCEEDS(clReleaseProgram) SUCCEEDS(clReleaseMemObject) SUCCEEDS(clReleaseCommandQueue)
