/* ini: reading and editing INI files. */
#include "agent/system/ini.h"

struct ini_args {
    const char *file_name, *section, *option, *separator;
    struct value *sections;
};

#define FILE_NAME ARG(struct ini_args, file_name, ARG_TEXT, "The file.", .required = true)
#define SECTION ARG(struct ini_args, section, ARG_TEXT, "The section. None for outside them all.")
#define SEPARATOR                                                                                  \
    ARG(struct ini_args, separator, ARG_TEXT, "Between an option and its value.", .fallback = "=")

static const struct arg_spec file_spec[] = {FILE_NAME, SEPARATOR, {0}};
static const struct arg_spec section_spec[] = {FILE_NAME, SECTION, SEPARATOR, {0}};
static const struct arg_spec option_spec[] = {
    FILE_NAME, SECTION, ARG(struct ini_args, option, ARG_TEXT, "The option.", .required = true),
    SEPARATOR, {0},
};
static const struct arg_spec set_spec[] = {
    FILE_NAME,
    ARG(struct ini_args, sections, ARG_MAP, "Maps of options, by section.", .required = true),
    SEPARATOR,
    {0},
};

static struct ini *load(struct function_context *ctx, const struct ini_args *args,
                        struct error *err) {
    return ini_load(ctx->arena, args->file_name, args->separator, err);
}

/* Stores any edit, and returns `answer`, or None in place of NULL. */
static struct value *finish(struct function_context *ctx, struct ini *ini, struct value *answer,
                            struct error *err) {
    return ini_store(ini, err) < 0 ? NULL : answer ? answer : value_null(ctx->arena);
}

static struct value *get_ini(struct function_context *ctx, const void *args, struct error *err) {
    const struct ini *ini = load(ctx, args, err);
    return ini ? ini_contents(ini) : NULL;
}

static struct value *get_section(struct function_context *ctx, const void *raw, struct error *err) {
    const struct ini_args *args = raw;
    const struct ini *ini = load(ctx, args, err);
    struct value *options = ini ? ini_section(ini, args->section) : NULL;
    return ini && !options ? value_map(ctx->arena) : options;
}

static struct value *get_option(struct function_context *ctx, const void *raw, struct error *err) {
    const struct ini_args *args = raw;
    struct ini *ini = load(ctx, args, err);
    return ini ? finish(ctx, ini, ini_option(ini, args->section, args->option), err) : NULL;
}

static struct value *set_option(struct function_context *ctx, const void *raw, struct error *err) {
    const struct ini_args *args = raw;
    struct ini *ini = load(ctx, args, err);
    struct value *changes = ini ? ini_update(ini, args->sections, false, err) : NULL;
    return changes ? finish(ctx, ini, changes, err) : NULL;
}

static struct value *remove_option(struct function_context *ctx, const void *raw,
                                   struct error *err) {
    const struct ini_args *args = raw;
    struct ini *ini = load(ctx, args, err);
    return ini ? finish(ctx, ini, ini_remove_option(ini, args->section, args->option), err) : NULL;
}

static struct value *remove_section(struct function_context *ctx, const void *raw,
                                    struct error *err) {
    const struct ini_args *args = raw;
    struct ini *ini = load(ctx, args, err);
    const char *section = args->section ? args->section : "";
    return ini ? finish(ctx, ini, ini_remove_section(ini, section), err) : NULL;
}

const struct function_def ini_functions[] = {
    {"ini.get_ini", get_ini, file_spec, .doc = "Return all of an INI file as a map."},
    {"ini.get_section", get_section, section_spec, .doc = "Return the options of a section."},
    {"ini.get_option", get_option, option_spec, .doc = "Return an option's value, or None."},
    {"ini.set_option", set_option, set_spec, .doc = "Set options, and return what changed."},
    {"ini.remove_option", remove_option, option_spec,
     .doc = "Remove an option, and return its value or None."},
    {"ini.remove_section", remove_section, section_spec,
     .doc = "Remove a section, and return its options or None."},
    {0},
};
