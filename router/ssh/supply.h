/* The master's answers to what a worker on an SSH host asks during a call. This is all that a host
 * can make a master do. */
#pragma once
#include "agent/content.h"

struct supply {
    int fd;
    const struct content_source *source; /* If NULL, only libraries are served. */
    const struct conf *deputy;           /* That of the agent which stands for the host, or NULL. */
    const char *name;                    /* Whose pillar it gets, whatever it says. */
    const struct value *grains;          /* Unless it says that they have changed. */
};

/* Fails only if the answer, or the refusal, could not be sent. */
int supply_answer(const struct supply *supply, struct str packed_question, struct error *err);
