/* The few parts of QEMU's plug-in interface that we use. Distributions do not ship its header. */
#ifndef PTRAIL_CAPTURE_QEMU_QEMU_API_H
#define PTRAIL_CAPTURE_QEMU_QEMU_API_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

struct qemu_plugin_tb;
struct qemu_plugin_insn;

enum { QEMU_PLUGIN_CB_NO_REGS };

extern int qemu_plugin_version;
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
                                           void (*translated)(uint64_t id,
                                                              struct qemu_plugin_tb *tb));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb,
                                          void (*entered)(unsigned vcpu, void *data), int flags,
                                          void *data);
void qemu_plugin_register_vcpu_syscall_cb(
    uint64_t id, void (*entered)(uint64_t id, unsigned vcpu, int64_t number, uint64_t, uint64_t,
                                 uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t));
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id,
                                              void (*returned)(uint64_t id, unsigned vcpu,
                                                               int64_t number, int64_t result));

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);
void *qemu_plugin_insn_haddr(const struct qemu_plugin_insn *insn);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);

#pragma GCC visibility pop

#endif
