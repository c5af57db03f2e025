/* <sys/types.h>, with the names for the byte order that it brings on Linux, macOS and the BSDs.
 * bionic's does not, and without them `#if BYTE_ORDER == BIG_ENDIAN` is true. */

#include_next <sys/types.h>

#if !defined(__STRICT_ANSI__) || defined(_GNU_SOURCE) || defined(_DEFAULT_SOURCE)
#ifndef LITTLE_ENDIAN
#define LITTLE_ENDIAN __ORDER_LITTLE_ENDIAN__
#endif
#ifndef BIG_ENDIAN
#define BIG_ENDIAN __ORDER_BIG_ENDIAN__
#endif
#ifndef BYTE_ORDER
#define BYTE_ORDER __BYTE_ORDER__
#endif
#endif
