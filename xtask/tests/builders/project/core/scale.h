#ifdef __cplusplus
extern "C" {
#endif

int factor(void);
/* Multiplies on the first OpenCL device, and gives -1 if that fails. */
int scale(int value);

#ifdef __cplusplus
}
#endif
