/* `salt --follow`: prints agents' live lines on standard error, and says where some are missing. */
#pragma once
#include "base/table.h"
#include "cli/output.h"

struct follower;

/* It lasts as long as the arena. One that `joins_late` may have missed whole runs. */
struct follower *follower_new(struct arena *arena, struct output *out, bool joins_late);
/* `lines` are as proto/live_line.h has them. Those that were shown before are passed over. */
void follower_show(struct follower *follower, struct str name, struct str lines);
/* The agent has returned, so no more of its lines will come. */
void follower_conclude(struct follower *follower, struct str name);
