/* The order of package versions, and the conditions that users put on them. */
#pragma once
#include "base/error.h"
#include "base/str.h"

/* Negative, zero or positive, as strcmp. */
typedef int pkg_version_order(struct str a, struct str b);

/* As dpkg orders them. */
int pkg_version_compare_deb(struct str a, struct str b);
/* As rpm does. A version without a release equals every release of it. */
int pkg_version_compare_rpm(struct str a, struct str b);
struct str pkg_version_without_epoch(struct str version);

enum pkg_epochs {
    PKG_EPOCHS_IF_GIVEN, /* An epoch counts only against a condition that has one. */
    PKG_EPOCHS_ALWAYS,
    PKG_EPOCHS_NEVER,
};

/* `conditions` is like "1.2-3", "1.2*" or ">=1.2, <2, !=1.5". */
int pkg_version_check(struct str conditions, struct error *err);
/* With `or_newer`, a lone exact version stands for itself and all after it. */
bool pkg_version_meets(pkg_version_order *compare, struct str version, struct str conditions,
                       enum pkg_epochs epochs, bool or_newer);
