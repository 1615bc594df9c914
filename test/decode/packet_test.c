/* Our reader of packets against libipt's, on random bytes. */
#include "decode/packets/packet.h"
#include "support/check.h"

#include <intel-pt.h>

static const enum ptrail_packet_kind kinds[] = {
    [ppt_pad] = PTRAIL_PACKET_PAD,         [ppt_psb] = PTRAIL_PACKET_PSB,
    [ppt_psbend] = PTRAIL_PACKET_PSBEND,   [ppt_fup] = PTRAIL_PACKET_FUP,
    [ppt_tip] = PTRAIL_PACKET_TIP,         [ppt_tip_pge] = PTRAIL_PACKET_TIP_PGE,
    [ppt_tip_pgd] = PTRAIL_PACKET_TIP_PGD, [ppt_tnt_8] = PTRAIL_PACKET_TNT,
    [ppt_tnt_64] = PTRAIL_PACKET_TNT,      [ppt_pip] = PTRAIL_PACKET_PIP,
    [ppt_vmcs] = PTRAIL_PACKET_VMCS,       [ppt_cbr] = PTRAIL_PACKET_CBR,
    [ppt_tsc] = PTRAIL_PACKET_TSC,         [ppt_tma] = PTRAIL_PACKET_TMA,
    [ppt_mtc] = PTRAIL_PACKET_MTC,         [ppt_cyc] = PTRAIL_PACKET_CYC,
    [ppt_stop] = PTRAIL_PACKET_STOP,       [ppt_ovf] = PTRAIL_PACKET_OVF,
    [ppt_mnt] = PTRAIL_PACKET_MNT,         [ppt_exstop] = PTRAIL_PACKET_EXSTOP,
    [ppt_mwait] = PTRAIL_PACKET_POWER,     [ppt_pwre] = PTRAIL_PACKET_POWER,
    [ppt_pwrx] = PTRAIL_PACKET_POWER,      [ppt_ptw] = PTRAIL_PACKET_PTW,
};

static void assert_same_packet(const struct ptrail_packet *ours, const struct pt_packet *theirs) {
    assert_int_equal(ours->size, theirs->size);
    if (theirs->type == ppt_mode)
        assert_int_equal(ours->kind, theirs->payload.mode.leaf == pt_mol_exec
                                         ? PTRAIL_PACKET_MODE_EXEC
                                         : PTRAIL_PACKET_MODE_TSX);
    else
        assert_int_equal(ours->kind, kinds[theirs->type]);
    if (ours->kind == PTRAIL_PACKET_TNT)
        assert_int_equal(ours->value,
                         UINT64_C(1) << theirs->payload.tnt.bit_size | theirs->payload.tnt.payload);
    if (ours->kind == PTRAIL_PACKET_CYC)
        assert_int_equal(ours->value, theirs->payload.cyc.value);
    if (ours->kind == PTRAIL_PACKET_TSC)
        assert_int_equal(ours->value, theirs->payload.tsc.tsc);
    if (ours->kind == PTRAIL_PACKET_PTW)
        assert_int_equal(ours->value, theirs->payload.ptw.payload);
}

static void what_libipt_reads_is_read_the_same(void **state) {
    (void)state;
    enum { SIZE = 16, ROUNDS = 100000 };
    uint64_t seed = 1, compared = 0;
    uint8_t memory[SIZE + PTRAIL_SLACK_BYTES] = {0};
    const struct ptrail_bytes bytes = {{memory, SIZE}};
    struct pt_packet_decoder *libipt =
        pt_pkt_alloc_decoder(&(struct pt_config){sizeof(struct pt_config), memory, memory + SIZE});
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < SIZE; i++)
            memory[i] = (uint8_t)random_below(&seed, 256);
        memory[0] = round % 2 ? PTRAIL_OPCODE_EXTENDED : memory[0];
        struct pt_packet theirs;
        pt_pkt_sync_set(libipt, 0);
        if (pt_pkt_next(libipt, &theirs, sizeof theirs) < 0 ||
            theirs.type >= PTRAIL_COUNT_OF(kinds))
            continue;
        struct ptrail_packet ours;
        assert_int_equal(ptrail_packet_read(&(struct ptrail_packet_reader){0}, &bytes, SIZE, &ours),
                         0);
        assert_same_packet(&ours, &theirs);
        compared++;
    }
    pt_pkt_free_decoder(libipt);
    assert_true(compared > ROUNDS / 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_libipt_reads_is_read_the_same)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
