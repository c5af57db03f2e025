/* Has Mesa build programs. It runs among Mesa's own libraries, where it is also compiled.
 *
 * builder DEVICE SECONDS CACHE [JOB OPTIONS FOLDER]...
 *
 * Each JOB.cl is built in FOLDER. What the compiler prints goes to JOB.out, its log to JOB.log,
 * and what OpenCL says of the kernels to JOB.end, whose last line tells that the job is done.
 * CACHE is a link to Mesa's cache. With no jobs, the start only fills that. */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void need(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "cannot %s\n", what);
        exit(1);
    }
}

static void *allocate(size_t bytes) {
    void *memory = calloc(bytes + 1, 1);
    need(memory != NULL, "allocate memory");
    return memory;
}

static FILE *open_part(const char *job, const char *ending, const char *mode) {
    char path[8192];
    snprintf(path, sizeof path, "%s.%s", job, ending);
    FILE *file = fopen(path, mode);
    need(file != NULL, "open a job's file");
    return file;
}

static cl_device_id find_device(const char *part) {
    cl_platform_id platform;
    cl_device_id devices[16];
    cl_uint count = 0;
    if (clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS) {
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 16, devices, &count);
    }
    for (cl_uint index = 0; index < count && index < 16; index++) {
        char name[1024] = "";
        clGetDeviceInfo(devices[index], CL_DEVICE_NAME, sizeof name, name, NULL);
        if (strstr(name, part)) {
            return devices[index];
        }
    }
    return NULL;
}

static void describe(FILE *end, cl_kernel kernel, cl_device_id device) {
    char name[4096];
    cl_ulong scratch, local;
    size_t group, required[3];
#define ASK(what, into) clGetKernelWorkGroupInfo(kernel, device, what, sizeof into, &into, NULL)
    need(!clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL) &&
             !ASK(CL_KERNEL_PRIVATE_MEM_SIZE, scratch) && !ASK(CL_KERNEL_LOCAL_MEM_SIZE, local) &&
             !ASK(CL_KERNEL_WORK_GROUP_SIZE, group) &&
             !ASK(CL_KERNEL_COMPILE_WORK_GROUP_SIZE, required),
         "describe a kernel");
    fprintf(end, "kernel %s %zu %zu %zu %zu %zu %zu\n", name, (size_t)scratch, (size_t)local, group,
            required[0], required[1], required[2]);
    clReleaseKernel(kernel);
}

static void build(cl_context context, cl_device_id device, const char *job, const char *options) {
    FILE *file = open_part(job, "cl", "rb");
    fseek(file, 0, SEEK_END);
    size_t length = (size_t)ftell(file);
    char *source = allocate(length);
    rewind(file);
    need(fread(source, 1, length, file) == length, "read a program");
    fclose(file);
    cl_program program = clCreateProgramWithSource(context, 1, (const char **)&source, NULL, NULL);
    free(source);
    need(program != NULL, "create a program");
    cl_int code = clBuildProgram(program, 1, &device, options, NULL, NULL);

    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &length);
    char *log = allocate(length);
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, length, log, NULL);
    file = open_part(job, "log", "w");
    fputs(log, file);
    fclose(file);
    free(log);

    file = open_part(job, "end", "w");
    cl_uint count = 0;
    if (code == CL_SUCCESS && !clCreateKernelsInProgram(program, 0, NULL, &count) && count > 0) {
        cl_kernel *kernels = allocate(count * sizeof *kernels);
        need(!clCreateKernelsInProgram(program, count, kernels, NULL), "create the kernels");
        for (cl_uint index = 0; index < count; index++) {
            describe(file, kernels[index], device);
        }
        free(kernels);
    }
    clReleaseProgram(program);
    need(!fflush(stdout) && !ferror(stderr), "write the listing");
    fprintf(file, "done %d\n", code);
    fclose(file);
}

/* Whether libclc, by far the largest entry, has arrived. An idle thread writes it. */
static int is_filled(const char *cache) {
    glob_t entries;
    int found = 0;
    if (chdir(cache) || glob("*/*[0-9a-f]", 0, NULL, &entries)) {
        return 0;
    }
    for (size_t index = 0; index < entries.gl_pathc; index++) {
        struct stat entry;
        found |= !stat(entries.gl_pathv[index], &entry) && entry.st_size > 100000;
    }
    globfree(&entries);
    return found;
}

int main(int count, char **words) {
    need(count % 3 == 1 && count > 3, "read the arguments");
    setvbuf(stdout, NULL, _IONBF, 0);
    cl_device_id device = find_device(words[1]);
    need(device != NULL, "find the device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_ulong local = 0;
    clGetDeviceInfo(device, CL_DEVICE_LOCAL_MEM_SIZE, sizeof local, &local, NULL);
    need(context != NULL, "create a context");
    printf("\nlocal memory: %zu\n", (size_t)local);
    if (count == 4) {
        for (int tries = 0; tries < 300 && !is_filled(words[3]); tries++) {
            usleep(100000);
        }
        return 0;
    }
    /* Mesa's cache has served the start. A kernel that came from it would print nothing. */
    need(!unlink(words[3]) && !symlink("/dev/null", words[3]), "take the cache away");

    for (int at = 4; at < count; at += 3) {
        FILE *out = open_part(words[at], "out", "w");
        need(dup2(fileno(out), 1) == 1 && dup2(1, 2) == 2, "redirect the output");
        fclose(out);
        need(!chdir(words[at + 2]), "enter the program's folder");
        alarm((unsigned)strtoul(words[2], NULL, 10));
        build(context, device, words[at], words[at + 1]);
    }
    return 0;
}
