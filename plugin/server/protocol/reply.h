/* Writing the text of a packet, into a writer with no sink. Requests use the same encodings. */
#ifndef PTRAIL_SERVER_PROTOCOL_REPLY_H
#define PTRAIL_SERVER_PROTOCOL_REPLY_H

#include "base/text/writer.h"
#include "server/protocol/packet.h"

/* In hexadecimal, with no prefix. */
void ptrail_reply_number(struct ptrail_writer *reply, uint64_t value);
/* Two digits for each byte. */
void ptrail_reply_hex(struct ptrail_writer *reply, const void *bytes, size_t size);
void ptrail_reply_hex_text(struct ptrail_writer *reply, const char *text);
/* The bytes themselves, with those that frame a packet escaped. */
void ptrail_reply_binary(struct ptrail_writer *reply, const void *bytes, size_t size);
/* An error with a message, for a client that has sent QEnableErrorStrings. */
void ptrail_reply_error(struct ptrail_writer *reply, const char *message);
/* The fields of a stop reply that say why a thread has stopped. */
void ptrail_reply_reason(struct ptrail_writer *reply, const char *reason, const char *description);
/* Answers a qXfer read of `document`. `range` is the request's `<offset>,<length>`. */
void ptrail_reply_document(struct ptrail_writer *reply, struct ptrail_gdb_packet range,
                           const void *document, size_t size);

/* Answers a request that every server of ours answers alike, or gives false. */
bool ptrail_reply_common(struct ptrail_writer *reply, struct ptrail_gdb_packet request,
                         bool is_32_bit);

#endif
