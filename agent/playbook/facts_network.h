/* The facts about interfaces and their addresses. */
#pragma once
#include "agent/grains/probe.h"

/* Adds them to the map `facts`, without "ansible_" before their names. Sends nothing. */
void facts_add_network(const struct probe *probe, struct value *facts);
