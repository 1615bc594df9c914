#include "analysis/call_tree.h"
#include "commands/views/export/export.h"

#include <stdlib.h>

/* Each line repeats its callers, so a deep recursion would take quadratic space. */
enum { MOST_LEVELS = 1000 };

struct folder {
    struct ptrail_view *view;
    struct ptrail_call_tree tree;
    struct ptrail_writer stack;
    size_t ends[MOST_LEVELS + 3]; /* of the text of the callers at each depth */
    uint64_t lines;
};

/* The format has no quoting, so a semicolon is escaped as control characters are. */
static void write_frame(struct ptrail_writer *out, const char *name) {
    for (size_t length; name[length = strcspn(name, ";")]; name += length + 1) {
        ptrail_write(out, name, length);
        ptrail_write_text(out, "\\x3b");
    }
    ptrail_write_text(out, name);
}

static void write_line(struct folder *folder, const char *last_frame, uint64_t weight) {
    struct ptrail_writer *out = &folder->view->invocation->out;
    if (!weight)
        return;
    ptrail_write(out, folder->stack.bytes, folder->stack.size);
    ptrail_write_text(out, last_frame);
    ptrail_write_char(out, ' ');
    ptrail_write_decimal(out, weight);
    ptrail_write_char(out, '\n');
    folder->lines++;
}

static uint64_t whole_ns(uint64_t ps) {
    return (ps + PTRAIL_PS_PER_NS / 2) / PTRAIL_PS_PER_NS;
}

static struct ptrail_error *write_node(struct folder *folder, const struct ptrail_call_node *node,
                                       size_t depth) {
    const struct ptrail_label *label = NULL;
    if (node->function)
        PTRAIL_TRY(ptrail_view_label(folder->view, node->function, &label));
    folder->stack.size = folder->ends[depth];
    ptrail_write_text(&folder->stack, depth ? ";" : "");
    ptrail_write_name(&folder->view->scratch, label ? label->name : "[deeper calls]");
    const char *name = ptrail_writer_text(&folder->view->scratch);
    write_frame(&folder->stack, name ? name : "");
    folder->view->scratch.size = 0;
    if (!name || !ptrail_writer_text(&folder->stack))
        return ptrail_out_of_memory();
    folder->ends[depth + 1] = folder->stack.size;

    struct ptrail_cost self = ptrail_call_node_self(node);
    write_line(folder, "",
               folder->tree.timed ? whole_ns(self.ps - self.untraced_ps) : self.instructions);
    write_line(folder, ";[untraced]", whole_ns(self.untraced_ps));
    return NULL;
}

static struct ptrail_error *fold(struct folder *folder,
                                 const struct ptrail_export_folded_options *options) {
    struct ptrail_view *view = folder->view;
    struct ptrail_selection selection;
    PTRAIL_TRY(ptrail_export_prepare(view, PTRAIL_EXPORT_REQUEST(options), &selection));
    PTRAIL_TRY(ptrail_view_check_time(view, options->time, &folder->tree.timed));
    for (size_t i = 0; i < view->threads.count; i++)
        PTRAIL_TRY(ptrail_call_tree_add(&folder->tree, view->history, view->threads.items[i].traced,
                                        &selection));
    PTRAIL_TRY(ptrail_export_open(view, options->file));
    size_t depth = 0;
    for (const struct ptrail_call_node *node = folder->tree.root.first_child;
         node && !view->invocation->out.error; node = ptrail_call_node_after(node, &depth))
        PTRAIL_TRY(write_node(folder, node, depth));
    return ptrail_export_close(view, options->file, folder->lines, "stack");
}

static struct ptrail_error *show(struct ptrail_view *view, const void *options) {
    struct folder folder = {view, {.most_levels = MOST_LEVELS}};
    struct ptrail_error *error = fold(&folder, options);
    ptrail_call_tree_deinit(&folder.tree);
    ptrail_writer_deinit(&folder.stack);
    return error;
}

struct ptrail_error *
ptrail_invoke_export_folded(struct ptrail_invocation *invocation,
                            const struct ptrail_export_folded_options *options) {
    return ptrail_view_run(invocation, options, show);
}
