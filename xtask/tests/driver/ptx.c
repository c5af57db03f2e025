/* Builds a kernel with inline PTX on whatever device it finds, and expects a clean error. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>

int main(void) {
    const char *source = "kernel void lane(global int *to) {"
                         "    asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(to[0])); }";
    cl_platform_id platform;
    cl_device_id device;
    char log[1024] = "";
    if (clGetPlatformIDs(1, &platform, NULL)) return 1;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL)) return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    const cl_int error = clBuildProgram(program, 1, &device, "", NULL, NULL);
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    printf("build %d: %s\n", error, log);
    return 0;
}
