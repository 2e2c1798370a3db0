/* x509: private keys, certificates and other PEM files. No change ever shows a key. */
#include "agent/system/x509.h"
#include "agent/states/file/place.h"
#include "agent/system/texts.h"
#include "base/merge.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

/* Each is an argument, with its place in `subject` or `extensions` below. */
#define EACH_PART(X) X(C) X(CN) X(Email) X(GN) X(L) X(O) X(OU) X(SN) X(ST)
/* clang-format off */
#define EACH_EXTENSION(X) \
    X(basicConstraints) X(keyUsage) X(extendedKeyUsage) X(subjectKeyIdentifier) \
    X(authorityKeyIdentifier) X(issuerAltName) X(authorityInfoAccess) X(subjectAltName) \
    X(crlDistributionPoints) X(certificatePolicies) X(nameConstraints) X(nsComment) X(nsCertType)
/* clang-format on */

#define AS_INDEX(name) AT_##name,
#define AS_TEXT(name) #name,
enum {
    EACH_PART(AS_INDEX) PART_COUNT
};
enum {
    EACH_EXTENSION(AS_INDEX) EXTENSION_COUNT
};
static const char *const part_names[] = {EACH_PART(AS_TEXT)};
static const char *const extension_names[] = {EACH_EXTENSION(AS_TEXT)};

struct file_args {
    struct ownership ownership;
    struct place_options options;
    int mode, dir_mode;
};

static const struct arg_spec file_spec[] = {
    ARG_INCLUDE(struct file_args, ownership, ownership_spec),
    ARG(struct file_args, mode, ARG_MODE, "The file's mode. A new one with a key gets 0600."),
    ARG(struct file_args, dir_mode, ARG_MODE, "The mode of the folders that makedirs makes."),
    ARG_INCLUDE(struct file_args, options, place_options_spec),
    ARG_IGNORE("replace"),
    {0},
};

struct x509_args {
    struct file_args file;
    const char *text, *encoding, *policy, *csr;
    struct x509_key_spec key;
    bool renew, overwrite;
    struct x509_request request;
    const char *subject[PART_COUNT];
    struct arg_texts extensions[EXTENSION_COUNT], append_certs;
    int64_t days_remaining;
    const struct value *asked_subject; /* That of the csr. */
};

struct policy {
    struct value *arguments;
};

#define AS(name, ...) ARG_AS(name, struct x509_args, __VA_ARGS__)
#define FILE_ROWS ARG_INCLUDE(struct x509_args, file, file_spec)
#define ENCODING AS("encoding", encoding, ARG_TEXT, "Only `pem`.")
#define PART_ROW(name) AS(#name, subject[AT_##name], ARG_TEXT, "A part of the subject."),
#define EXTENSION_ROW(name)                                                                        \
    AS(#name, extensions[AT_##name], ARG_TEXTS, "An extension, as in OpenSSL's configuration."),

static const struct arg_spec pem_spec[] = {
    AS("text", text, ARG_TEXT, "The PEM text, or a file that has it.", .required = true),
    FILE_ROWS,
    {0}};

static const struct arg_spec key_spec[] = {
    AS("algo", key.algo, ARG_TEXT, "rsa, ec, ed25519 or ed448.", .fallback = "rsa"),
    AS("bits", key.bits, ARG_INT, "Its size: by default 2048, or 256 for ec.", .alias = "keysize"),
    AS("passphrase", key.passphrase, ARG_TEXT, "What the key is encrypted with."),
    AS("cipher", key.cipher, ARG_TEXT, "How a new key is encrypted: by default aes_256_cbc."),
    AS("new", renew, ARG_BOOL, "Make a new key on every run."),
    AS("overwrite", overwrite, ARG_BOOL, "Replace a file that cannot be read with the passphrase."),
    ENCODING,
    FILE_ROWS,
    ARG_IGNORE("verbose"),
    {0},
};

static const struct arg_spec certificate_spec[] = {
    ARG_REFUSE("ca_server"),
    ARG_REFUSE("managed_private_key"),
    ARG_REFUSE("subject"),
    ARG_REFUSE("not_before"),
    ARG_REFUSE("not_after"),
    ARG_REFUSE("serial_number"),
    AS("signing_private_key", request.signing_key, ARG_TEXT, "The key that signs: a file, or PEM."),
    AS("signing_policy", policy, ARG_TEXT,
       "An entry of `x509_signing_policies`, whose arguments win."),
    AS("csr", csr, ARG_TEXT,
       "A request that gives the key, and by default the subject and subjectAltName."),
    AS("signing_private_key_passphrase", request.signing_passphrase, ARG_TEXT, "Its passphrase."),
    AS("signing_cert", request.signing_cert, ARG_TEXT, "Its certificate, unless that is this one."),
    AS("public_key", request.public_key, ARG_TEXT, "The key to certify, or its private half.",
       .alias = "private_key"),
    AS("public_key_passphrase", request.public_passphrase, ARG_TEXT, "Its passphrase.",
       .alias = "private_key_passphrase"),
    AS("days_valid", request.days, ARG_INT, "The life of a new certificate.", .fallback = "365"),
    AS("days_remaining", days_remaining, ARG_INT, "Renew it with fewer days left; never if 0.",
       .fallback = "90"),
    AS("algorithm", request.digest, ARG_TEXT, "The signature's digest.", .fallback = "sha256",
       .alias = "digest"),
    AS("append_certs", append_certs, ARG_TEXTS, "Certificates that follow it in the file."),
    EACH_PART(PART_ROW) EACH_EXTENSION(EXTENSION_ROW) ENCODING,
    FILE_ROWS,
    ARG_IGNORE("serial_bits"),
    {0},
};

static int inspect_file(struct state *state, const struct x509_args *args, const char *text,
                        struct error *err) {
    const struct file_args *file = &args->file;
    struct placement *place = arena_alloc(state->arena, sizeof *place);
    *place = (struct placement){.path = file_state_path(state, err),
                                .options = file->options,
                                .dir_mode = file->dir_mode,
                                .replace = true,
                                .follow = true,
                                .text = str_of(text)};
    if (!place->path || place_examine(place, err) < 0)
        return -1;
    bool is_new_key = !place->exists && strstr(text, "PRIVATE KEY-----");
    place->wanted =
        wanted_resolve(state, file->ownership, is_new_key && file->mode < 0 ? 0600 : file->mode);
    place->options.show_changes = false; /* The old text may hold a key, too. */
    return place_state_inspect(state, place, err);
}

static int write_file(struct state *state, const struct x509_args *args, const char *text,
                      struct error *err) {
    if (!text || inspect_file(state, args, text, err) < 0)
        return -1;
    state->comment = "";
    return place_state_apply(state, NULL, err);
}

/* Sets `*text` to the file's, or to NULL if it is missing or empty. */
static int read_file(struct state *state, const struct x509_args *args, const char **text,
                     struct error *err) {
    if (args->encoding && strcmp(args->encoding, "pem") != 0)
        return error_set(err, "the encoding '%s' is not supported", args->encoding);
    const char *path = file_state_path(state, err);
    struct stat status;
    int found = path ? file_state_examine(path, true, &status, err) : -1;
    *text = NULL;
    if (found > 0 && status.st_size && !(*text = x509_load(state->arena, path, err)))
        return -1;
    return found < 0 ? -1 : 0;
}

static const char *tidy(struct arena *arena, const char *given, struct error *err) {
    const char *text = x509_load(arena, given, err);
    const struct value *blocks = text ? x509_blocks(arena, text, err) : NULL;
    return blocks ? texts_join(arena, blocks, "") : NULL;
}

static int pem_inspect(struct state *state, const void *raw, struct error *err) {
    const struct x509_args *args = raw;
    /* Were it taken for a path, the error would quote it. */
    if (*args->text != '/' && !strstr(args->text, "-----BEGIN"))
        return error_set(err, "the text is not PEM");
    const char *text = tidy(state->arena, args->text, err);
    return text ? inspect_file(state, args, text, err) : -1;
}

/* In these two states, there is a plan only if the content stays. */
static int key_inspect(struct state *state, const void *raw, struct error *err) {
    const struct x509_args *args = raw;
    const char *text;
    if (read_file(state, args, &text, err) < 0)
        return -1;
    int meets = text ? x509_key_meets(state->ctx, text, &args->key, err) : 0;
    if (meets < 0 && !args->overwrite)
        return error_wrap(err, "Without `overwrite`, %s stays", state->name);
    if (text && meets > 0 && !args->renew)
        return inspect_file(state, args, text, err);
    value_set_text(state->expected, "new", "New private key generated");
    return state_pending(state, "A new key would be put in %s", state->name);
}

static int key_apply(struct state *state, const void *raw, struct error *err) {
    const struct x509_args *args = raw;
    if (state->plan)
        return place_state_apply(state, NULL, err);
    struct value *changes = state->expected;
    state->expected = value_map(state->arena);
    if (write_file(state, args, x509_make_key(state->ctx, &args->key, err), err) < 0)
        return -1;
    state->changes = changes;
    return STATE_GOOD;
}

static void add_escaped(struct buf *out, const char *text, const char *special) {
    for (; *text; text++)
        buf_printf(out, strchr(special, *text) ? "\\%c" : "%c", *text);
}

/* An authority that changed the order of its name would disown all that it has signed, so the order
 * of the map `old` comes first. */
static const char *subject_of(struct arena *arena, const struct x509_args *args,
                              const struct value *old) {
    struct value *parts = value_map(arena);
    for (size_t i = 0; old && i < old->map.len; i++)
        value_put(parts, old->map.entries[i].key, value_null(arena));
    if (args->asked_subject)
        merge_shallow(parts, args->asked_subject);
    for (size_t i = 0; i < PART_COUNT; i++)
        if (args->subject[i])
            value_set_text(parts, i == AT_Email ? "emailAddress" : part_names[i], args->subject[i]);
    CLEANUP(buf_free) struct buf text = {0};
    for (const struct value_entry *e = parts->map.entries;
         e && e < parts->map.entries + parts->map.len; e++)
        if (value_truthy(e->value)) {
            buf_printf(&text, "/%s=", e->key->str.data);
            add_escaped(&text, e->value->str.data, "/+\\");
        }
    return text.len ? arena_str(arena, buf_str(&text)).data : "/";
}

/* Users also write "critical CA:true", "dns:web" and "IP Address:10.0.0.1". */
static void add_item(struct buf *out, const char *item) {
    static const char *const spellings[][2] = {{"critical ", "critical,"}, {"dns:", "DNS:"},
                                               {"ip address:", "IP:"},     {"ip:", "IP:"},
                                               {"uri:", "URI:"},           {"ca:", "CA:"}};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strncasecmp(item, spellings[i][0], strlen(spellings[i][0])) == 0) {
            buf_add_text(out, spellings[i][1]);
            item += strlen(spellings[i][0]);
        }
    add_escaped(out, item, "$#\"'\\");
}

static const char *extensions_of(struct arena *arena, const struct x509_args *args,
                                 struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 0; i < EXTENSION_COUNT; i++) {
        const struct value *items = texts_of_args(arena, args->extensions[i]);
        /* OpenSSL would add these two by itself. */
        if (!items->list.len && (i == AT_subjectKeyIdentifier || i == AT_authorityKeyIdentifier))
            buf_printf(&text, "\n%s=none", extension_names[i]);
        for (size_t k = 0; k < items->list.len; k++) {
            if (strpbrk(items->list.items[k]->str.data, "\r\n")) {
                error_format(err, 0, "%s cannot hold a line break", extension_names[i]);
                return NULL;
            }
            buf_add_text(&text, k ? "," : arena_printf(arena, "\n%s=", extension_names[i]));
            add_item(&text, items->list.items[k]->str.data);
        }
    }
    return arena_printf(arena, "%s\n", buf_text(&text));
}

static int fill_request(struct arena *arena, const struct x509_args *args, const struct value *old,
                        struct x509_request *request, struct error *err) {
    *request = args->request;
    request->subject = subject_of(arena, args, value_get(old, "Subject"));
    request->extensions = extensions_of(arena, args, err);
    return request->extensions ? 0 : -1;
}

static const char *with_chain(struct arena *arena, const struct x509_args *args, const char *text,
                              struct error *err) {
    for (size_t i = 0; text && i < args->append_certs.len; i++) {
        const char *more = tidy(arena, args->append_certs.items[i], err);
        text = more ? arena_printf(arena, "%s%s", text, more) : NULL;
    }
    return text;
}

/* Why there must be a new certificate: "" for no reason, or NULL on failure. */
static const char *find_fault(struct state *state, const struct x509_args *args, const char *text,
                              const struct value *old, struct error *err) {
    if (!old)
        return text ? "The file holds no certificate" : "The file is missing";
    if (args->days_remaining && x509_days_left(old) < (double)args->days_remaining)
        return "The certificate is due for renewal";
    struct x509_request request;
    if (fill_request(state->arena, args, old, &request, err) < 0)
        return NULL;
    /* A certificate may quote its own serial number. */
    const char *serial = value_get_text(old, "Serial Number", "");
    char *digits = arena_alloc(state->arena, strlen(serial) + 1);
    for (request.serial = digits; *serial; serial++)
        if (isxdigit((unsigned char)*serial))
            *digits++ = *serial;
    int fulfils = x509_fulfils(state->ctx, text, &request, err);
    return fulfils < 0 ? NULL : fulfils ? "" : "The certificate has other properties";
}

static void note_change(struct value *changes, const char *key, struct value *before,
                        struct value *after) {
    struct value *change = value_map(changes->map.arena);
    value_set(change, "Old", before ? before : value_map(changes->map.arena));
    value_set(change, "New", after);
    value_set(changes, key, change);
}

/* The arguments, bound anew beneath those of the policy. */
static struct x509_args *under_policy(struct state *state, const char *name, struct error *err) {
    static const struct arg_spec one_map[] = {
        ARG(struct policy, arguments, ARG_MAP, "The policy.", .required = true), {0}};
    struct arena *arena = state->arena;
    struct value *call = value_list(arena), *keywords = value_copy(arena, state->call->keywords);
    value_append(call, value_printf(arena, "x509_signing_policies:%s", name));
    struct value *found = function_call(state->ctx, STR("config.get"), call, NULL, err);
    if (found && !value_truthy(found))
        error_format(err, 0, "there is no signing policy '%s'", name);
    call->list.items[0] = found;
    const struct policy *policy =
        value_truthy(found) ? args_bind(arena, one_map, call, NULL, NULL, err) : NULL;
    if (!policy)
        return NULL;
    struct value *imposed = value_copy(arena, policy->arguments);
    value_remove(imposed, value_text(arena, "minions")); /* That is for requests from afar. */
    if (!args_bind(arena, certificate_spec, NULL, imposed, NULL, err)) {
        error_prefix(err, "the signing policy '%s'", name);
        return NULL;
    }
    merge_shallow(keywords, imposed);
    return args_bind(arena, certificate_spec, NULL, keywords, value_list(arena), err);
}

/* The arguments with all that the policy and the csr add, or NULL. */
static const struct x509_args *completed(struct state *state, const struct x509_args *given,
                                         struct error *err) {
    struct x509_args *args =
        given->policy ? under_policy(state, given->policy, err)
                      : memcpy(arena_alloc(state->arena, sizeof *args), given, sizeof *args);
    struct x509_wish wish;
    if (!args || (args->csr && x509_read_csr(state->ctx, args->csr, &wish, err) < 0))
        return NULL;
    if (!args->request.signing_key) {
        error_format(err, 0, "signing_private_key is missing");
        return NULL;
    }
    if (!args->csr)
        return args;
    args->request.public_key = wish.public_key;
    args->asked_subject = wish.subject;
    struct arg_texts *names = &args->extensions[AT_subjectAltName];
    if (wish.alt_names && !names->len) {
        *names = (struct arg_texts){arena_array(state->arena, 2, sizeof *names->items), 1};
        names->items[0] = wish.alt_names;
    }
    return args;
}

static int certificate_inspect(struct state *state, const void *raw, struct error *err) {
    const struct x509_args *args = completed(state, raw, err);
    struct arena *arena = state->arena;
    const char *text;
    if (!args && err->code == ENOENT)
        return state_pending(state, "This fails unless an earlier state helps: %s", err->text);
    if (!args || read_file(state, args, &text, err) < 0)
        return -1;
    if (text && strstr(text, "PRIVATE KEY-----"))
        return error_set(err, "%s holds a private key, which would be lost", state->name);
    const struct value *old = text ? x509_describe(state->ctx, text, err) : NULL;
    const char *fault = find_fault(state, args, text, old, err);
    if (!fault)
        return -1;
    if (*fault) {
        note_change(state->expected, "Status", value_text(arena, fault),
                    value_text(arena, "Certificate is valid and up to date"));
        return state_pending(state, "A new certificate would be put in %s", state->name);
    }
    const struct value *blocks = x509_blocks(arena, text, err);
    text = blocks ? with_chain(arena, args, blocks->list.items[0]->str.data, err) : NULL;
    return text ? inspect_file(state, args, text, err) : -1;
}

static int certificate_apply(struct state *state, const void *raw, struct error *err) {
    if (state->plan)
        return place_state_apply(state, NULL, err);
    const struct x509_args *args = completed(state, raw, err);
    const char *text;
    if (!args || read_file(state, args, &text, err) < 0)
        return -1;
    struct value *changes = state->expected, *issued;
    struct value *old = text ? x509_describe(state->ctx, text, err) : NULL;
    state->expected = value_map(state->arena);
    struct x509_request request;
    if (fill_request(state->arena, args, old, &request, err) < 0 ||
        !(text = x509_issue(state->ctx, &request, err)) ||
        !(issued = x509_describe(state->ctx, text, err)) ||
        write_file(state, args, with_chain(state->arena, args, text, err), err) < 0)
        return -1;
    note_change(changes, "Certificate", old, issued);
    state->changes = changes;
    return STATE_GOOD;
}

const struct state_def x509_states[] = {
    {"x509.certificate_managed", certificate_inspect, certificate_apply, certificate_spec,
     .doc = "Keep a certificate, signed with a key on this machine, and renew it in time."},
    {"x509.pem_managed", pem_inspect, place_state_apply, pem_spec,
     .doc = "Keep a file with the given PEM blocks."},
    {"x509.private_key_managed", key_inspect, key_apply, key_spec, .doc = "Keep a private key."},
    {0},
};
