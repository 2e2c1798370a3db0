/* Services, under systemd if it is running and else through the scripts in /etc/init.d. */
#pragma once
#include "agent/function.h"

enum service_action {
    SERVICE_START,
    SERVICE_STOP,
    SERVICE_RESTART,
    SERVICE_RELOAD,
    SERVICE_FORCE_RELOAD,
    SERVICE_ENABLE,
    SERVICE_DISABLE,
    SERVICE_MASK,
    SERVICE_UNMASK,
};

/* Whether a service starts at boot. */
enum service_boot {
    SERVICE_BOOT_ON,
    SERVICE_BOOT_OFF,
    SERVICE_BOOT_FIXED, /* It has no such switch, like a static unit. */
};

struct service {
    const char *name;
    const char *sig; /* A pattern for its command line, for a script without `status`. */
    bool no_block;   /* Do not wait for systemd to finish. */
    bool runtime;    /* A mask lasts until the next boot. */
};

struct service_status {
    bool available, running;
    bool changing; /* On its way up, or waiting to be restarted. */
};

struct service_backend {
    const char *name;
    int (*status)(struct function_context *ctx, const struct service *service,
                  struct service_status *status, struct error *err);
    /* Returns a service_boot, or -1. */
    int (*boot)(struct function_context *ctx, const struct service *service, struct error *err);
    int (*act)(struct function_context *ctx, const struct service *service,
               enum service_action action, struct error *err);
    /* A map from the name of every service to whether it is enabled: True, False or None. */
    struct value *(*list)(struct function_context *ctx, struct error *err);
};
extern const struct service_backend service_systemd, service_sysv;

RETURNS_NONNULL const struct service_backend *service_backend(void);
/* As in "force-reload". */
const char *service_verb(enum service_action action);

/* These check the name, and then ask the backend. */
int service_status(struct function_context *ctx, const struct service *service,
                   struct service_status *status, struct error *err);
int service_boot(struct function_context *ctx, const struct service *service, struct error *err);
int service_act(struct function_context *ctx, const struct service *service,
                enum service_action action, struct error *err);
/* 1 or 0, for the kind of mask that `runtime` chooses. Fails without systemd. */
int service_is_masked(struct function_context *ctx, const struct service *service,
                      struct error *err);
