#include "base/text/signal_name.h"

#include <stdio.h>
#include <string.h>

struct ptrail_signal_name ptrail_name_signal(int signal) {
    struct ptrail_signal_name name;
    const char *abbreviation = sigabbrev_np(signal);
    if (abbreviation)
        snprintf(name.text, sizeof name.text, "SIG%s", abbreviation);
    else
        snprintf(name.text, sizeof name.text, "SIG%d", signal);
    return name;
}
