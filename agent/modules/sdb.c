/* sdb: a value from outside the settings and pillar, by an address like sdb://PROFILE/KEY. */
#include "agent/function.h"
#include "agent/system/textfile.h"
#include "agent/system/texts.h"
#include "base/file.h"
#include "base/merge.h"
#include "conf/yaml.h"

#include <stdlib.h>

struct get_args {
    struct value *uri;
    bool strict;
};

static const struct arg_spec get_spec[] = {
    ARG(struct get_args, uri, ARG_ANY, "The address. The profile is a setting or a pillar key.",
        .required = true),
    ARG(struct get_args, strict, ARG_BOOL, "Fail on an unknown address; else it is returned."),
    {0},
};

struct yaml_profile {
    struct arg_texts files;
    struct value *merge;
};

static const struct arg_spec yaml_spec[] = {
    ARG(struct yaml_profile, files, ARG_TEXTS, "Merged in order.", .required = true),
    ARG(struct yaml_profile, merge, ARG_MAP, "Of which `merge_lists` counts."),
    ARG_IGNORE("driver"),
    ARG_REFUSE("gpg"),
    {0},
};

static struct value *from_yaml(struct arena *arena, const struct value *settings, struct str key,
                               struct error *err) {
    const struct yaml_profile *profile = args_bind(arena, yaml_spec, NULL, settings, NULL, err);
    if (!profile)
        return NULL;
    struct value *all = value_map(arena);
    for (size_t i = 0; i < profile->files.len; i++) {
        const char *path = profile->files.items[i];
        CLEANUP(buf_free) struct buf text = {0};
        const struct value *data = file_read(path, TEXTFILE_MAX_BYTES, &text, err) < 0
                                       ? NULL
                                       : yaml_load(arena, buf_str(&text), path, NULL, err);
        if (!data)
            return NULL;
        if (data->type == VALUE_MAP)
            merge_deep(all, data, value_truthy(value_get(profile->merge, "merge_lists")));
    }
    struct value *found = value_traverse(all, key, STR(":"));
    return found ? found : value_null(arena);
}

static struct value *sdb_get(struct function_context *ctx, const void *raw, struct error *err) {
    const struct get_args *args = raw;
    struct str key = args_as_str(ctx->arena, args->uri), name;
    const struct value *profile = NULL;
    if (str_starts_with(key, STR("sdb://"))) {
        key = str_slice(key, strlen("sdb://"), key.len);
        struct value *call = value_list(ctx->arena);
        if (str_next_field(&key, '/', &name) && key.len) {
            value_append(call, value_str(ctx->arena, name));
            if (!(profile = function_call(ctx, STR("config.option"), call, NULL, err)))
                return NULL;
        }
    }
    const char *driver = value_get_text(profile, "driver", NULL);
    if (!driver && !args->strict)
        return args->uri;
    if (!driver)
        error_format(err, 0, "the address is not sdb://PROFILE/KEY with a known profile");
    else if (strcmp(driver, "env") == 0)
        return texts_value_or_null(ctx->arena, getenv(key.data));
    else if (strcmp(driver, "yaml") == 0)
        return from_yaml(ctx->arena, profile, key, err);
    else
        error_format(err, 0, "the driver '%s' is not supported: only env and yaml are", driver);
    return NULL;
}

const struct function_def sdb_functions[] = {
    {"sdb.get", sdb_get, get_spec,
     .doc = "Return a value from the environment or from YAML files."},
    {0},
};
