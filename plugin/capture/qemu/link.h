/* The connection to the debugger: packets of GDB's remote protocol, and its interrupt byte.
 * The program is killed if the debugger goes away without detaching. */
#ifndef PTRAIL_CAPTURE_QEMU_LINK_H
#define PTRAIL_CAPTURE_QEMU_LINK_H

#include <stdbool.h>
#include <stddef.h>

/* Several times the size that QEMU tells the debugger. */
enum { MAX_PACKET_SIZE = 1 << 16 };

/* With the framing: `$`, the payload, `#` and a checksum. A null follows it. */
struct packet {
    size_t size;
    char text[MAX_PACKET_SIZE];
};

__attribute__((format(printf, 2, 3))) void packet_format(struct packet *packet, const char *format,
                                                         ...);

void link_open(int descriptor);
/* Waits for a packet. Only while the program is stopped. */
void link_receive(struct packet *packet);
void link_send(const void *bytes, size_t size);
void link_stop_acknowledging(void);
/* While the program runs, a thread of ours watches for the interrupt byte. */
void link_set_running(bool running);
_Noreturn void link_kill_program(void);

#endif
