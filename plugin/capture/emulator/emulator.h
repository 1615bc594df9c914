/* The recorder for a program that runs in the emulator (see valgrind/), and for its children.
 *
 * It is created before the program, which the caller then starts. Process tracing may begin before
 * that too, and then covers the first instruction. Other processes than the followed one may run
 * during any call. */
#ifndef PTRAIL_CAPTURE_EMULATOR_EMULATOR_H
#define PTRAIL_CAPTURE_EMULATOR_EMULATOR_H

#include "capture/recorder.h"

#define PTRAIL_EMULATOR_NAME "ptrail-emulator"
#define PTRAIL_EMULATOR_BUFFER_SIZE (UINT64_C(64) << 20)

enum { PTRAIL_EMULATOR_NOTICE_SIZE = 1024 };

/* Succeeds if the emulator at `tool` can start `program`; else names the cause and the cure. */
struct ptrail_error *ptrail_emulator_check(const char *tool, const char *program);

struct ptrail_error *ptrail_emulator_create(const char *tool, struct ptrail_recorder **recorder);
/* The command that runs `program`, with `arguments` from argv[0] on. `options` are for the emulator
 * and may be null. All three lists end with null. Give it the program's own environment. */
struct ptrail_error *ptrail_emulator_command(const struct ptrail_recorder *recorder,
                                             struct ptrail_arena *arena, const char *program,
                                             const char *const *arguments,
                                             const char *const *options, char ***command);
/* The command must inherit this descriptor, which is set to close on exec. */
int ptrail_emulator_descriptor(const struct ptrail_recorder *recorder);
/* Before the program starts: keeps this many bytes of values. With 0, or no call, it keeps none. */
struct ptrail_error *ptrail_emulator_record_values(struct ptrail_recorder *recorder, uint64_t size);
/* For tests and benchmarks: ends each process after about this many instructions, in all its
 * threads together. */
void ptrail_emulator_limit_instructions(struct ptrail_recorder *recorder, uint64_t count);

/* Makes a child the process that the recording is about, in place of the first. */
void ptrail_emulator_follow(struct ptrail_recorder *recorder, uint64_t pid);
/* Kills all processes that are still there. Any thread may call it, at any time. */
void ptrail_emulator_kill(struct ptrail_recorder *recorder);
/* Gives the next thing that the user should know, as a sentence: a limit of the emulator that the
 * program has met, or a child's crash. Any thread may call it, at any time. */
bool ptrail_emulator_take_notice(struct ptrail_recorder *recorder, char *text, size_t size);

#endif
