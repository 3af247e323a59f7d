/*
 * xlocale.h
 *		conda-forge builds PostgreSQL against a C library that has this header.
 */
#include <locale.h>
