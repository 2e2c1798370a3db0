/* apache_module, apache_site and apache_conf: what Debian's Apache has turned on. */
#include "agent/system/apache.h"
#include "agent/ensure.h"

static int inspect(struct state *state, enum apache_kind kind, bool on, struct error *err) {
    struct work *work = ensure_begin(state);
    if (apache_switch(work, kind, state->name, on, err) < 0)
        return -1;
    work_note(work, on ? "old" : "new", value_null(state->arena));
    work_note_text(work, on ? "new" : "old", state->name);
    work_preview(work, state->expected);
    return ensure_verdict(state, "Apache's link for %s", state->name);
}

#define DEFINE_INSPECT(name, kind, on)                                                             \
    static int name(struct state *state, UNUSED const void *args, struct error *err) {             \
        return inspect(state, kind, on, err);                                                      \
    }
DEFINE_INSPECT(conf_off, APACHE_CONF, false)
DEFINE_INSPECT(conf_on, APACHE_CONF, true)
DEFINE_INSPECT(module_off, APACHE_MOD, false)
DEFINE_INSPECT(module_on, APACHE_MOD, true)
DEFINE_INSPECT(site_off, APACHE_SITE, false)
DEFINE_INSPECT(site_on, APACHE_SITE, true)

const struct state_def apache_states[] = {
    {"apache_conf.disabled", conf_off, ensure_apply, .doc = "Keep a piece of configuration off."},
    {"apache_conf.enabled", conf_on, ensure_apply, .doc = "Keep a piece of configuration on."},
    {"apache_module.disabled", module_off, ensure_apply, .doc = "Keep a module of Apache off."},
    {"apache_module.enabled", module_on, ensure_apply, .doc = "Keep a module of Apache on."},
    {"apache_site.disabled", site_off, ensure_apply, .doc = "Keep a site off."},
    {"apache_site.enabled", site_on, ensure_apply, .doc = "Keep a site on."},
    {0},
};
