#include "analysis/call_tree.h"
#include "commands/views/calls/forms.h"

#include <inttypes.h>

enum { WIDEST_NAMES = 64, DURATION_WIDTH = 10 };

/* Kept while pages remain. */
struct kept_tree {
    struct ptrail_question question;
    struct ptrail_call_tree tree;
};

static void deinit_kept(void *state) {
    struct kept_tree *kept = state;
    ptrail_question_deinit(&kept->question);
    ptrail_call_tree_deinit(&kept->tree);
    *kept = (struct kept_tree){0};
}

struct outline {
    struct ptrail_view *view;
    const struct ptrail_call_tree *tree;
    bool is_one_call;
    size_t name_width;
    int count_width;
};

static int digits_of(uint64_t number) {
    int digits = 1;
    while (number /= 10)
        digits++;
    return digits;
}

static size_t name_width_of(const struct ptrail_call_node *node, const struct ptrail_label *label,
                            size_t depth) {
    size_t repeats = node->calls > 1 ? strlen(" x") + (size_t)digits_of(node->calls) : 0;
    return 2 * depth + label->text->size + repeats;
}

static struct ptrail_error *measure_row(struct outline *outline,
                                        const struct ptrail_call_node *node, size_t depth) {
    const struct ptrail_label *label;
    PTRAIL_TRY(ptrail_view_label(outline->view, node->function, &label));
    size_t width = PTRAIL_MIN(name_width_of(node, label, depth), WIDEST_NAMES);
    outline->name_width = PTRAIL_MAX(outline->name_width, width);
    outline->count_width = PTRAIL_MAX(outline->count_width, digits_of(node->cost.instructions));
    return NULL;
}

static void write_remarks(const struct outline *outline, const struct ptrail_call_node *node,
                          const struct ptrail_label *label) {
    static const char *const entries[] = {[PTRAIL_ENTRY_TAIL_CALL] = "  [tail call]",
                                          [PTRAIL_ENTRY_SIGNAL] = "  [signal]",
                                          [PTRAIL_ENTRY_INTERRUPT] = "  [interrupt]",
                                          [PTRAIL_ENTRY_UNSEEN] = "  [entry not seen]"};
    static const char *const exits[] = {[PTRAIL_EXIT_UNWOUND] = "  [unwound]",
                                        [PTRAIL_EXIT_LOST] = "  [return not seen]",
                                        [PTRAIL_EXIT_SUSPENDED] = "  [suspended]",
                                        [PTRAIL_EXIT_OPEN] = "  [unfinished]"};
    struct ptrail_writer *out = &outline->view->invocation->out;
    const struct ptrail_function *caller = node->parent->function;
    if (label->module &&
        (caller ? caller->module != node->function->module : !outline->is_one_call)) {
        ptrail_write_text(out, "  in ");
        ptrail_write_name(out, label->module);
    }
    if (entries[node->entry])
        ptrail_write_text(out, entries[node->entry]);
    if (exits[node->exit] && node->calls == 1)
        ptrail_write_text(out, exits[node->exit]);
    if (node->has_gap)
        ptrail_write_text(out, "  [has a gap]");
    if (label->may_have_changed)
        ptrail_write_text(out, "  [code may have changed]");
}

static struct ptrail_error *write_row(struct outline *outline, const struct ptrail_call_node *node,
                                      size_t depth) {
    struct ptrail_writer *out = &outline->view->invocation->out;
    const struct ptrail_label *label;
    PTRAIL_TRY(ptrail_view_label(outline->view, node->function, &label));
    ptrail_write_tree_indent(out, depth);
    ptrail_write_kept_text(out, label->text);
    if (node->calls > 1) {
        ptrail_write_text(out, " x");
        ptrail_write_decimal(out, node->calls);
    }
    size_t width = PTRAIL_MIN(name_width_of(node, label, depth), outline->name_width);
    int digits = digits_of(node->cost.instructions);
    ptrail_write_spaces(out,
                        outline->name_width - width + (size_t)(outline->count_width - digits) + 2);
    ptrail_write_decimal(out, node->cost.instructions);
    ptrail_write_text(out, depth ? "             " : " instructions");
    if (outline->tree->timed) {
        ptrail_write_duration(out, node->cost.ps, DURATION_WIDTH);
        if (node->cost.untraced_ps)
            ptrail_write_duration(out, node->cost.untraced_ps, DURATION_WIDTH);
        else
            ptrail_write_spaces(out, DURATION_WIDTH);
        ptrail_write_text(out, node->cost.untraced_ps ? " untraced" : "         ");
    }
    ptrail_write_text(out, node->calls > 1 ? "  costliest [" : "  [");
    ptrail_write_decimal(out, node->costliest.first);
    ptrail_write_text(out, ", ");
    ptrail_write_decimal(out, node->costliest.last);
    ptrail_write_char(out, ']');
    write_remarks(outline, node, label);
    ptrail_write_char(out, '\n');
    return NULL;
}

static struct ptrail_error *visit_page(
    struct outline *outline,
    struct ptrail_error *(*visit)(struct outline *, const struct ptrail_call_node *, size_t)) {
    struct ptrail_view *view = outline->view;
    size_t depth = 0;
    view->page.rows = 0;
    for (const struct ptrail_call_node *node = outline->tree->root.first_child;
         node && !ptrail_page_has_more(&view->page) && !view->invocation->out.error;
         node = ptrail_call_node_after(node, &depth))
        if (ptrail_page_takes_row(&view->page))
            PTRAIL_TRY(visit(outline, node, depth));
    return NULL;
}

struct ptrail_error *ptrail_write_outline(struct ptrail_view *view,
                                          const struct ptrail_selection *selection) {
    static const struct ptrail_state_kind kind = {sizeof(struct kept_tree), deinit_kept};
    struct kept_tree *kept = ptrail_states_get(view->invocation->trace_states, &kind);
    if (!kept)
        return ptrail_out_of_memory();
    if (ptrail_view_asks_anew(view, &kept->question, selection)) {
        ptrail_call_tree_deinit(&kept->tree);
        kept->tree = (struct ptrail_call_tree){.by_site = true, .timed = selection->walk.timed};
        PTRAIL_TRY(ptrail_call_tree_add(&kept->tree, view->history, view->threads.items->traced,
                                        selection));
        kept->question.is_answered = true;
    }
    struct outline outline = {view, &kept->tree, selection->root};
    ptrail_view_begin_rows(view);
    PTRAIL_TRY(visit_page(&outline, measure_row));
    PTRAIL_TRY(visit_page(&outline, write_row));
    if (!ptrail_page_has_more(&view->page))
        deinit_kept(kept);
    return NULL;
}
