#include "mark.h"

#include <stdio.h>
#include <unwind.h>

static _Unwind_Reason_Code print_frame(struct _Unwind_Context *context, void *unused) {
    (void)unused;
    int was_interrupted;
    unsigned long address = _Unwind_GetIPInfo(context, &was_interrupted);
    if (address)
        printf(" %s%lx", was_interrupted ? "!" : "", address);
    return _URC_NO_REASON;
}

void mark(const char *label) {
    printf("%s %p", label, (void *)mark);
    _Unwind_Backtrace(print_frame, NULL);
    puts("");
    fflush(stdout);
}

void begin(void) {
    STAY();
}
