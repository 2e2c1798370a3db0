/* Writes the man pages from the tables of commands and options. Usage: write-manual FOLDER */
#include "base/file.h"
#include "cli/commands.h"

#include <stdio.h>

/* Appends `text` so that roff prints it as it is. */
static void add_plain(struct buf *page, const char *text) {
    if (*text == '.' || *text == '\'')
        buf_add_text(page, "\\&");
    for (; *text; text++) {
        const char *escape = *text == '-' ? "\\-" : *text == '\\' ? "\\e" : NULL;
        buf_add(page, escape ? str_of(escape) : (struct str){text, 1});
    }
}

static void add_between(struct buf *page, const char *before, const char *text, const char *after) {
    buf_add_text(page, before);
    add_plain(page, text);
    buf_add_text(page, after);
}

static void add_head(struct buf *page, const char *name, const char *summary) {
    add_between(page, ".TH ", name, " 1 \"\" \"Mangrove " MANGROVE_VERSION "\" Mangrove\n");
    add_between(page, ".nh\n.ad l\n.SH NAME\n", name, " \\- ");
    add_between(page, "", summary, "\n.SH SYNOPSIS\n");
}

static void add_usage(struct buf *page, const char *program, const struct command *command) {
    add_between(page, "\\fB", program, "\\fR [options]");
    add_between(page, command->operands ? " " : "", command->operands ?: "", "\n.br\n");
}

static void add_option(struct buf *page, const struct option_spec *spec, bool has_letter) {
    buf_add_text(page, ".TP\n");
    if (has_letter)
        buf_printf(page, "\\fB\\-%c\\fR, ", spec->letter);
    add_between(page, "\\fB\\-\\-", spec->name, "\\fR");
    if (spec->alias)
        add_between(page, ", \\fB\\-\\-", spec->alias, "\\fR");
    if (spec->operand)
        add_between(page, "=\\fI", spec->operand, "\\fR");
    add_between(page, "\n", spec->help, "\n");
}

static void add_options(struct buf *page, struct option_groups groups) {
    bool taken[256] = {[0] = true};
    buf_add_text(page, ".SH OPTIONS\n");
    for (size_t i = 0; i < groups.len; i++) {
        if (i > 0)
            add_between(page, ".SS ", groups.items[i].title, "\n");
        for (const struct option_spec *spec = groups.items[i].specs; spec->name; spec++) {
            add_option(page, spec, !taken[(unsigned char)spec->letter]);
            taken[(unsigned char)spec->letter] = true;
        }
    }
}

static int save(const char *folder, const char *name, struct str page, struct error *err) {
    CLEANUP(freep) char *path = xasprintf("%s/%s.1", folder, name);
    return file_replace(path, page, 0644, err);
}

static int write_command(const char *folder, const struct command *command, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf page = {0};
    const char *name = arena_printf(arena, "mangrove-%s", command->name);
    add_head(&page, name, command->summary);
    add_usage(&page, arena_printf(arena, "mangrove %s", command->name), command);
    if (command->salt_name)
        add_usage(&page, command->salt_name, command);
    add_options(&page, cli_option_groups(&(struct cli){.command = command, .arena = arena}));
    buf_add_text(&page, ".SH SEE ALSO\n.BR mangrove (1)\n");
    if (save(folder, name, buf_str(&page), err) < 0)
        return -1;
    const char *reference = arena_printf(arena, ".so man1/%s.1\n", name);
    return command->salt_name ? save(folder, command->salt_name, str_of(reference), err) : 0;
}

static int write_index(const char *folder, struct error *err) {
    CLEANUP(buf_free) struct buf page = {0};
    add_head(&page, "mangrove", commands_summary);
    buf_add_text(&page, "\\fBmangrove\\fR COMMAND [options] [arguments]\n.SH COMMANDS\n");
    for (size_t i = 0; commands[i]; i++) {
        add_between(&page, ".TP\n.BR mangrove\\-", commands[i]->name, " (1)\n");
        add_between(&page, "", commands[i]->summary, "\n");
    }
    buf_add_text(&page, ".SH SEE ALSO\nThe manual is in share/doc/mangrove, and sample configs are "
                        "in share/mangrove/samples, below /usr or /usr/local.\n");
    return save(folder, "mangrove", buf_str(&page), err);
}

int main(int argc, char **argv) {
    struct error err = {.text = "usage: write-manual FOLDER"};
    bool ok =
        argc == 2 && file_make_folder(argv[1], 0755, &err) == 0 && write_index(argv[1], &err) == 0;
    for (size_t i = 0; ok && commands[i]; i++)
        ok = write_command(argv[1], commands[i], &err) == 0;
    if (!ok)
        fprintf(stderr, "%s\n", err.text);
    return !ok;
}
