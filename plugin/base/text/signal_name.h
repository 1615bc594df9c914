#ifndef PTRAIL_BASE_TEXT_SIGNAL_NAME_H
#define PTRAIL_BASE_TEXT_SIGNAL_NAME_H

struct ptrail_signal_name {
    char text[16];
};

/* Such as "SIGSEGV". A signal with no name is "SIG" and its number, as in GDB. */
struct ptrail_signal_name ptrail_name_signal(int signal);

#endif
