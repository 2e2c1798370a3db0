/* Ruby's gem, which keeps several versions of a package side by side. */
#include "agent/system/langpkg/langpkg.h"
#include "agent/system/texts.h"
#include "base/json.h"

#define ROW(...) ARG(struct langpkg_options, __VA_ARGS__)

const struct arg_spec langpkg_gem_place[] = {
    ARG_AS("gem_bin", struct langpkg_options, location, ARG_TEXT, "The gem program."),
    ROW(user, ARG_TEXT, "The user to run it as.", .alias = "runas"),
    ARG_REFUSE("ruby"),
    {0},
};

const struct arg_spec langpkg_gem_install[] = {
    ROW(version, ARG_TEXT, "A version, or conditions such as `~> 1.2`."),
    ROW(rdoc, ARG_BOOL, "Make RDoc documentation."),
    ROW(ri, ARG_BOOL, "Make ri documentation."),
    ROW(pre_releases, ARG_BOOL, "Also take versions that are not final."),
    ROW(proxy, ARG_TEXT, "The URL of a proxy."),
    ARG_AS("source", struct langpkg_options, index, ARG_TEXT, "The URL of a further gem server."),
    {0},
};

static struct program *gem_program(struct function_context *ctx,
                                   const struct langpkg_options *options, const char *verb,
                                   const char *option) {
    struct program *gem =
        langpkg_program(ctx, options->location ? options->location : "gem", options);
    program_add(gem, verb, option, NULL);
    return gem;
}

/* A line is like "json (2.7.1 x86_64-linux, default: 2.6.1)". */
static int gem_list(struct function_context *ctx, const struct langpkg_options *options,
                    struct value *found, struct error *err) {
    const char *printed = program_output(gem_program(ctx, options, "list", "--local"), err);
    if (!printed)
        return -1;
    for (struct str rest = str_of(printed), line; str_next_field(&rest, '\n', &line);) {
        struct str name, versions, item, version;
        if (!str_next_field(&line, '(', &name) || !str_next_field(&line, ')', &versions))
            continue;
        while (str_next_field(&versions, ',', &item) && texts_next_word(&item, &version))
            if (!str_is(version, "default:") || texts_next_word(&item, &version))
                texts_file_under(found, str_trim(name), version);
    }
    return 0;
}

static struct langpkg_wish gem_wish(struct arena *arena, const char *text,
                                    const struct langpkg_options *options) {
    struct langpkg_wish file =
        langpkg_match(arena, "(?:.*/)?(.+?)-(\\d[\\w.]*)(?:-.*)?\\.gem", text);
    return file.name ? file : (struct langpkg_wish){text, options->version ? options->version : ""};
}

/* The URL may hold a password, so it goes in a private file of options. */
static int add_source(struct program *gem, const struct langpkg_options *options,
                      struct error *err) {
    struct function_context *ctx = gem->ctx;
    if (program_check_name(options->index, "", "", err) < 0)
        return error_set(err, "source is not a URL");
    CLEANUP(buf_free) struct buf text = {0};
    buf_add_text(&text, "install: ");
    json_add_str(&text, str_of(arena_printf(ctx->arena, "--source %s", options->index)), NULL);
    const char *path = scratch_from_text(ctx, langpkg_scratch(ctx, options), buf_str(&text), err);
    if (!path)
        return -1;
    program_set_env(gem, "GEMRC", path);
    return 0;
}

static struct program *gem_installer(struct function_context *ctx,
                                     const struct langpkg_options *options, struct error *err) {
    static const char *const documents[] = {"--no-document", "--document=rdoc", "--document=ri",
                                            "--document=rdoc,ri"};
    struct program *gem =
        gem_program(ctx, options, "install", documents[options->rdoc + 2 * options->ri]);
    program_add_option(gem, "--version", options->version);
    program_add_if(gem, options->pre_releases, "--prerelease");
    if (options->proxy) {
        program_set_env(gem, "http_proxy", options->proxy);
        program_set_env(gem, "https_proxy", options->proxy);
    }
    return options->index && add_source(gem, options, err) < 0 ? NULL : gem;
}

static struct program *gem_remover(struct function_context *ctx,
                                   const struct langpkg_options *options) {
    struct program *gem = gem_program(ctx, options, "uninstall", "--all");
    program_add(gem, "--executables", NULL);
    return gem;
}

const struct langpkg_manager langpkg_gem = {
    .name = "gem",
    .list = gem_list,
    .wish = gem_wish,
    .installer = gem_installer,
    .remover = gem_remover,
};
