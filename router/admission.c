#include "router/admission.h"

#include "base/file.h"
#include "base/glob.h"
#include "base/regex.h"
#include "router/token_store.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    LIST_MAX_BYTES = 16 << 20,
    PENDING_RETRY_MS = 1000,
    REFUSED_RETRY_MS = 2000,
};

static bool line_matches(struct arena *arena, struct str line, const char *name) {
    struct error ignored; /* Most globs are not valid as regular expressions. */
    const char *pattern = arena_str(arena, line).data;
    if (glob_matches(pattern, name))
        return true;
    if (!strpbrk(pattern, "*?+[({|\\^$"))
        return false; /* A plain host name, whose dots are dots. */
    struct regex *regex = regex_compile(arena, line, 0, &ignored);
    return regex && regex_find(regex, str_of(name), REGEX_FULLMATCH, &ignored) > 0;
}

/* 1 if a line of the file is `name`, or a glob or a regular expression for all of it; 0 if none is,
 * or there is no file; -1 if the file cannot be used. */
static int is_listed(struct self *self, const char *path, struct str name) {
    CLEANUP(buf_free) struct buf text = {0};
    struct error err;
    struct stat info;
    if (!path)
        return 0;
    if (stat(path, &info) == 0 && info.st_mode & (S_IWGRP | S_IWOTH)) {
        self_refuse(self, "to use %s, since others may write to it", path);
        return -1;
    }
    if (file_read(path, LIST_MAX_BYTES, &text, &err) < 0) {
        if (err.code == ENOENT)
            return 0;
        self_refuse(self, "to decide on a key: %s", err.text);
        return -1;
    }
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const char *terminated = arena_str(arena, name).data;
    struct str rest = buf_str(&text), line;
    if (str_starts_with(rest, STR("\xef\xbb\xbf")))
        rest = str_slice(rest, 3, rest.len);
    while (str_next_field(&rest, '\n', &line)) {
        line = str_trim(line);
        if (line.len && line.data[0] != '#' && line_matches(arena, line, terminated))
            return 1;
    }
    return 0;
}

/* A token outranks a key that merely waits under the same name, but never one that was decided. */
static bool redeem(struct core *core, const struct conf *conf, const struct message *request) {
    struct str address = request->enrol.address;
    struct key key = lineage_current(request->enrol.lineage);
    struct error err;
    if (token_store_redeem(conf->pki_dir, request->enrol.proofs, address, &key, &err) < 0) {
        self_refuse(&core->self, "the join token of %s %.*s: %s", ADDRESS_ARG(address), err.text);
        return false;
    }
    log_info("%s %.*s used a join token", ADDRESS_ARG(address));
    struct child *holder = keyring_holder(&core->subtree->keyring, address);
    if (holder && !key_equal(&holder->key, &key))
        keyring_set_state(&core->subtree->keyring, holder, KEY_DELETED);
    return true;
}

static enum key_state initial_state(struct core *core, const struct conf *conf,
                                    const struct message *request) {
    struct str address = request->enrol.address;
    const struct child *holder = keyring_holder(&core->subtree->keyring, address);
    if (holder && holder->state != KEY_PENDING)
        return KEY_PENDING; /* It would not be used, so the files need not be read. */
    int unwanted = is_listed(&core->self, conf->autoreject_file, address_name(address));
    if (unwanted)
        return unwanted > 0 ? KEY_REJECTED : KEY_PENDING;
    if ((request->enrol.proofs.len && redeem(core, conf, request)) || conf->auto_accept ||
        is_listed(&core->self, conf->autosign_file, address_name(address)) > 0)
        return KEY_ACCEPTED;
    return KEY_PENDING;
}

static enum verdict decide(struct core *core, const struct conf *conf,
                           const struct message *request) {
    struct str address = request->enrol.address, lineage = request->enrol.lineage;
    struct key key = lineage_current(lineage);
    if (key_equal(&key, &core->self.identity->public_key) ||
        parents_have_ancestor(&core->parents, &key))
        return VERDICT_LOOP;
    if (address_is_relay(address) && !conf->order_masters)
        return VERDICT_NO_RELAYS;
    return keyring_enrol(&core->subtree->keyring, address, lineage,
                         initial_state(core, conf, request), (size_t)conf->max_pending_keys);
}

void admission_judge(struct core *core, const struct conf *conf, bool has_room,
                     const struct message *request, struct message *verdict) {
    struct str address = request->enrol.address;
    enum verdict code = decide(core, conf, request);
    if (code == VERDICT_ACCEPTED && !has_room)
        code = VERDICT_TOO_MANY_LINKS;
    if (code > VERDICT_DENIED)
        self_refuse(&core->self, "%s %.*s, telling it of this master: %s", ADDRESS_ARG(address),
                    verdict_text(code));
    /* Those who wait are asked to use at most half of the enrolment rate between them. */
    int64_t spread_ms = 4000 * (int64_t)core->subtree->keyring.waiting / conf->enrolment_rate;
    verdict->verdict.code =
        code == VERDICT_PENDING && request->enrol.proofs.len ? VERDICT_BAD_TOKEN : code;
    verdict->verdict.wall_s = MAX(core->self.wall_us / 1000000, 0);
    verdict->verdict.link_port = conf->publish_port;
    verdict->verdict.retry_ms = MAX(code == VERDICT_PENDING ? PENDING_RETRY_MS : REFUSED_RETRY_MS,
                                    MIN(spread_ms, INT32_MAX));
}
