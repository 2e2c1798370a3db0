/* Reads Python source by its looks. Nothing is imported or run. */
#pragma once
#include "cli/check/judge.h"

/* Makes known the functions of a custom module, which is called `name` unless it says otherwise. */
void check_python_module(struct judge *judge, enum callable callable, struct str name,
                         struct str source);
/* Judges what it calls through __salt__ and __states__, and lists what it imports of Salt. */
void check_python_calls(struct judge *judge, struct place place, struct str source);
