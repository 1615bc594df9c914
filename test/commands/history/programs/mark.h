/* MARK() prints the stack as libgcc's unwinder sees it: a label, then each frame's return address.
 */
#ifndef MARK_H
#define MARK_H

#ifdef __cplusplus
extern "C" {
#endif
void mark(const char *label);
/* Stepping begins here: LLDB loses track of the frame in some optimised prologues of main(). */
void begin(void);
#ifdef __cplusplus
}
#endif

/* The barrier keeps the call before it from becoming a tail call. */
#define STAY() __asm__ volatile("" ::: "memory")
#define MARK()                                                                                     \
    do {                                                                                           \
        mark(__func__);                                                                            \
        STAY();                                                                                    \
    } while (0)
#define APART __attribute__((noinline))

#endif
