/* An ordinary program for -lOpenCL. Several threads race to make its first call. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>

#define STEP(call)                          \
    call;                                   \
    if (error) {                            \
        printf("%s: %d\n", #call, error);   \
        return 0;                           \
    }

enum { THREADS = 4 };

static void *first_platform(void *to) {
    clGetPlatformIDs(1, to, NULL);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    cl_platform_id seen[THREADS] = {0}, platform;
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, first_platform, &seen[i]);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);

    const char *source = "kernel void square(global int *to) {"
                         "    int i = get_global_id(0); to[i] = i * i; }";
    const size_t count = 4;
    cl_int error, values[4];
    cl_device_id device;
    char name[256];
    STEP(error = clGetPlatformIDs(1, &platform, NULL))
    for (int i = 0; i < THREADS; i++)
        if (seen[i] != platform) return 1;
    STEP(error = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
    STEP(error = clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL))
    printf("device %s;\n", name);
    STEP(cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error))
    STEP(cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error))
    STEP(cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error))
    STEP(error = clBuildProgram(program, 1, &device, "", NULL, NULL))
    STEP(cl_kernel kernel = clCreateKernel(program, "square", &error))
    STEP(cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof values, NULL, &error))
    STEP(error = clSetKernelArg(kernel, 0, sizeof buffer, &buffer))
    STEP(error = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL))
    STEP(error = clEnqueueReadBuffer(queue, buffer, 1, 0, sizeof values, values, 0, NULL, NULL))
    printf("[%d, %d, %d, %d]\n", values[0], values[1], values[2], values[3]);
    return 0;
}
