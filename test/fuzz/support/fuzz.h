/*
 * fuzz.h
 *		What a fuzz target defines and may rely on.
 *
 * A target names the files it needs in a line of its opening comment:
 *
 *		Sources: src/base/json.c src/base/digest.c
 *
 * They are compiled as server code and linked with shim.c, libpgcommon,
 * libpgport, jansson and libcrypto.  Reaching any other function of the server
 * crashes at address zero; define it in the target.  The files in
 * test/fuzz/seeds/NAME/ start the corpus, and test/fuzz/NAME.dict is used if it
 * exists.
 */
#ifndef FUZZ_H
#define FUZZ_H

/*
 * The target.  data is a palloc'd copy of the input with a zero byte after it.
 * An ERROR ends the run as a clean refusal, and all memory is freed afterwards.
 */
extern void fuzz_one(char *data, size_t size);

/* Like Assert, but in every build. */
#define fuzz_check(condition)                                                  \
	((condition) ? (void) 0 : fuzz_fail(#condition, __FILE__, __LINE__))

[[noreturn]] extern void fuzz_fail(const char *what, const char *file,
								   int line);

#endif
