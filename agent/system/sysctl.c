#include "agent/system/sysctl.h"

#include "agent/system/service.h"
#include "agent/system/texts.h"
#include "base/file.h"

#include <fcntl.h>

#define MAX_VALUE_BYTES ((size_t)1 << 20)

const struct arg_spec sysctl_spec[] = {
    ARG(struct sysctl_args, name, ARG_TEXT, "The parameter.", .required = true),
    ARG(struct sysctl_args, value, ARG_ANY, "Its value.", .required = true),
    ARG(struct sysctl_args, config, ARG_ABS_PATH,
        "The file. By default /etc/sysctl.d/99-salt.conf under systemd, else /etc/sysctl.conf."),
    {0},
};

const char *sysctl_default_config(void) {
    return service_backend() == &service_systemd ? "/etc/sysctl.d/99-salt.conf"
                                                 : "/etc/sysctl.conf";
}

/* In a dotted name, a slash stands for a dot, as in net.ipv4.conf.eth0/1.forwarding. */
static const char *path_of(struct arena *arena, const char *name, struct error *err) {
    if (program_check_name(name, "a kernel parameter", "=#;", err) < 0)
        return NULL;
    char *relative = arena_printf(arena, "%s", name);
    bool dotted = name[strcspn(name, "./")] == '.';
    for (char *c = relative; dotted && (c = strpbrk(c, "./")); c++)
        *c = *c == '.' ? '/' : '.';
    if (!strstr(relative, ".."))
        return arena_printf(arena, "/proc/sys/%s", relative);
    error_format(err, 0, "'%s' cannot be a kernel parameter", name);
    return NULL;
}

const char *sysctl_get(struct arena *arena, const char *name, struct error *err) {
    const char *path = path_of(arena, name, err);
    CLEANUP(buf_free) struct buf text = {0};
    if (!path || file_read(path, MAX_VALUE_BYTES, &text, err) < 0)
        return NULL;
    return arena_str(arena, str_trim(buf_str(&text))).data;
}

int sysctl_assign(struct arena *arena, const struct sysctl_args *args, struct error *err) {
    const char *path = path_of(arena, args->name, err);
    if (!path)
        return -1;
    const char *line = arena_printf(arena, "%s\n", args_as_str(arena, args->value).data);
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "setting %s", args->name);
    return file_write_all(fd, str_of(line), err) < 0 ? error_wrap(err, "setting %s", args->name)
                                                     : 0;
}

static int assign(struct function_context *ctx, const void *args, struct error *err) {
    return sysctl_assign(ctx->arena, args, err);
}

/* The kernel puts tabs between the parts of a value. */
static bool is_value(struct arena *arena, const char *have, struct str wanted) {
    return have && value_equal(texts_words(arena, str_of(have)), texts_words(arena, wanted));
}

int sysctl_persist(struct work *work, const struct sysctl_args *args, struct error *err) {
    struct arena *arena = work->ctx->arena;
    struct str value = args_as_str(arena, args->value);
    struct textfile file;
    if (strchr(value.data, '\n'))
        return error_set(err, "the value of %s must be one line", args->name);
    if (!path_of(arena, args->name, err) ||
        textfile_load(arena, args->config ? args->config : sysctl_default_config(), &file, err) < 0)
        return -1;
    if (!is_value(arena, textfile_setting(&file, args->name), value)) {
        if (!file.exists)
            textfile_add(&file, "#\n# Kernel sysctl configuration\n#");
        textfile_put_setting(&file, args->name,
                             arena_printf(arena, "%s = %s", args->name, value.data));
        work_publish(work, &file);
    }
    /* One that cannot be read may come with a module that an earlier state loads. */
    if (!is_value(arena, sysctl_get(arena, args->name, err), value))
        work_call(work, assign, args);
    return 0;
}
