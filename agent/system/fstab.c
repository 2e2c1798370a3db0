#include "agent/system/fstab.h"

#include "agent/fs/tree.h"
#include "agent/system/texts.h"
#include "base/buf.h"

enum field {
    DEVICE,
    NAME,
    FSTYPE,
    OPTS,
    DUMP,
    PASS,
    FIELDS
};

static const char *const field_names[FIELDS] = {"device", "name", "fstype",
                                                "opts",   "dump", "pass_num"};

struct row {
    const char *fields[FIELDS];
};

const char *fstab_unescape(struct arena *arena, const char *field) {
    char *plain = arena_alloc(arena, strlen(field) + 1), *out = plain;
    for (const char *c = field; *c; c++) {
        if (*c == '\\' && strspn(c + 1, "01234567") >= 3) {
            *out++ = (char)((c[1] - '0') << 6 | (c[2] - '0') << 3 | (c[3] - '0'));
            c += 3;
        } else if (*c != '\\' || c[1] != ' ') {
            *out++ = *c;
        }
    }
    return plain;
}

static const char *escape(struct arena *arena, const char *field) {
    CLEANUP(buf_free) struct buf out = {0};
    for (const char *c = field; *c; c++)
        if (strchr(" \t\r\n", *c))
            buf_printf(&out, "\\%03o", (unsigned)*c);
        else
            buf_add_char(&out, *c);
    return arena_str(arena, buf_str(&out)).data;
}

static bool parse(struct arena *arena, struct str line, struct row *row) {
    const struct value *words = texts_words(arena, line);
    for (size_t i = 0; i < FIELDS; i++)
        row->fields[i] = i < words->list.len ? fstab_unescape(arena, texts_at(words, i)) : "0";
    row->fields[NAME] = tree_trim_slashes(arena, row->fields[NAME]);
    return words->list.len > OPTS && *texts_at(words, 0) != '#';
}

struct value *fstab_list(struct arena *arena, const char *config, struct error *err) {
    struct textfile file;
    if (textfile_load(arena, config, &file, err) < 0)
        return NULL;
    struct value *all = value_map(arena);
    struct row row;
    for (size_t i = 0; i < file.lines->list.len; i++) {
        if (!parse(arena, textfile_line(&file, i), &row))
            continue;
        struct value *entry = value_map(arena);
        value_set_text(entry, "device", row.fields[DEVICE]);
        value_set_text(entry, "fstype", row.fields[FSTYPE]);
        value_set(entry, "opts", texts_split(arena, str_of(row.fields[OPTS]), ','));
        value_set_text(entry, "dump", row.fields[DUMP]);
        value_set_text(entry, "pass", row.fields[PASS]);
        const char *name = row.fields[NAME];
        while (value_get(all, name))
            name = arena_printf(arena, "%s_", name);
        value_set(all, name, entry);
    }
    return all;
}

static struct row row_of(struct arena *arena, const struct fstab_entry *entry) {
    const char *opts = texts_join(arena, texts_of_args(arena, entry->opts), ",");
    return (struct row){{fstab_unescape(arena, entry->device ? entry->device : ""),
                         tree_trim_slashes(arena, entry->name), entry->fstype,
                         *opts ? fstab_unescape(arena, opts) : "defaults",
                         arena_printf(arena, "%lld", (long long)entry->dump),
                         arena_printf(arena, "%lld", (long long)entry->pass_num)}};
}

/* `mask` has a bit for each field that counts. */
static bool matches(const struct row *a, const struct row *b, int mask) {
    for (int i = 0; i < FIELDS; i++)
        if (mask & 1 << i && strcmp(a->fields[i], b->fields[i]) != 0)
            return false;
    return true;
}

/* Swap has no mount point to go by. Anything else has one line a mount point. */
static int mask_of(const struct fstab_entry *entry, struct error *err) {
    int mask = 0;
    for (size_t i = 0; i < entry->match_on.len; i++) {
        int field = 0;
        while (field < FIELDS && strcmp(field_names[field], entry->match_on.items[i]) != 0)
            field++;
        if (field < FIELDS)
            mask |= 1 << field;
        else if (strcmp(entry->match_on.items[i], "auto") != 0)
            return error_set(err, "match_on has no field '%s'", entry->match_on.items[i]);
    }
    return mask ? mask : 1 << (strcmp(entry->fstype, "swap") == 0 ? DEVICE : NAME);
}

static const char *format(struct arena *arena, struct row row) {
    for (size_t i = 0; i < FIELDS; i++)
        row.fields[i] = escape(arena, row.fields[i]);
    return arena_printf(arena, "%s\t\t%s\t%s\t%s\t%s %s", row.fields[DEVICE], row.fields[NAME],
                        row.fields[FSTYPE], row.fields[OPTS], row.fields[DUMP], row.fields[PASS]);
}

int fstab_set(struct work *work, const struct fstab_entry *entry, struct error *err) {
    struct arena *arena = work->ctx->arena;
    struct textfile file;
    if (!*entry->name || !*entry->device || !*entry->fstype)
        return error_set(err, "the mount point, the device and the type must not be empty");
    int mask = mask_of(entry, err), change = FSTAB_NEW;
    if (mask < 0 || textfile_load(arena, entry->config, &file, err) < 0)
        return -1;
    struct row wanted = row_of(arena, entry), have;
    for (size_t i = 0; i < file.lines->list.len; i++) {
        if (!parse(arena, textfile_line(&file, i), &have) || !matches(&have, &wanted, mask))
            continue;
        if (!entry->not_change && !matches(&have, &wanted, ~0)) {
            textfile_set(&file, i, format(arena, wanted));
            change = FSTAB_CHANGE;
        } else if (change == FSTAB_NEW) {
            change = FSTAB_PRESENT;
        }
    }
    if (change == FSTAB_NEW)
        textfile_add(&file, format(arena, wanted));
    if (change != FSTAB_PRESENT)
        work_publish(work, &file);
    return change;
}

int fstab_remove(struct work *work, const struct fstab_entry *entry, struct error *err) {
    struct arena *arena = work->ctx->arena;
    struct textfile file;
    if (textfile_load(arena, entry->config, &file, err) < 0)
        return -1;
    struct row gone = row_of(arena, entry), have;
    bool found = false;
    for (size_t i = 0; i < file.lines->list.len; i++)
        if (parse(arena, textfile_line(&file, i), &have) &&
            matches(&have, &gone, 1 << NAME | (entry->device != NULL) << DEVICE)) {
            textfile_set(&file, i, NULL);
            found = true;
        }
    if (found)
        work_publish(work, &file);
    return found;
}
