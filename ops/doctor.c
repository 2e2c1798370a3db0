/* The checks that every node gets: its key, its daemon and its disks. */
#include "ops/doctor.h"

#include "agent/pki.h"
#include "router/premises.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum {
    DISK_FULL_MIB = 8,
    DISK_LOW_MIB = 512,
    FEW_INODES = 1000,
};

void doctor_note(struct examination *exam, const char *check, enum finding_level level,
                 const char *advice, const char *format, ...) {
    static const char *const levels[] = {"ok", "warning", "fault"};
    struct value *finding = value_map(exam->arena);
    va_list args;
    va_start(args, format);
    value_set_text(finding, "check", check);
    value_set_text(finding, "level", levels[level]);
    value_set_text(finding, "text", arena_vprintf(exam->arena, format, args));
    value_set(finding, "advice",
              advice ? value_text(exam->arena, advice) : value_null(exam->arena));
    va_end(args);
    value_append(exam->findings, finding);
    exam->worst = level > exam->worst ? level : exam->worst;
}

void doctor_note_skew(struct examination *exam, const char *whose, int64_t skew_s) {
    if (llabs(skew_s) <= DOCTOR_SKEW_S)
        doctor_note(exam, "clock", FINDING_OK, NULL, "within %d s of %s", DOCTOR_SKEW_S, whose);
    else
        doctor_note(exam, "clock", FINDING_WARNING,
                    "Jobs still work, but logs and schedules disagree. Run NTP on both.",
                    "%lld s %s %s", llabs(skew_s), skew_s > 0 ? "behind" : "ahead of", whose);
}

static const char *daemon_of(const struct conf *conf) {
    return conf->kind == CONF_MASTER ? "salt-master" : "salt-minion";
}

static void check_key_folder(struct examination *exam) {
    const char *folder = exam->conf->pki_dir;
    struct stat info;
    if (stat(folder, &info) == 0 && info.st_mode & (S_IWGRP | S_IWOTH))
        doctor_note(exam, "key", FINDING_FAULT, arena_printf(exam->arena, "chmod 700 %s", folder),
                    "other users can replace the keys in %s", folder);
}

static struct identity *check_key(struct examination *exam) {
    struct error err;
    struct identity *identity = pki_load_new(exam->conf->pki_dir, &err);
    if (identity)
        doctor_note(exam, "key", FINDING_OK, NULL, "in %s", exam->conf->pki_dir);
    else if (err.code == ENOENT)
        doctor_note(exam, "key", FINDING_WARNING, "The daemon makes one when it first starts.",
                    "there is none yet in %s", exam->conf->pki_dir);
    else
        doctor_note(exam, "key", FINDING_FAULT,
                    err.code == EACCES ? "Run this as root, or as the daemon's user."
                                       : "Restore it from a backup, or remove it to get a new one.",
                    "%s", err.text);
    check_key_folder(exam);
    return identity;
}

static bool check_daemon(struct examination *exam) {
    const struct conf *conf = exam->conf;
    bool running = premises_are_locked(conf);
    if (running)
        doctor_note(exam, "daemon", FINDING_OK, NULL, "%s is running", daemon_of(conf));
    else
        doctor_note(exam, "daemon", FINDING_FAULT,
                    arena_printf(exam->arena, "Start it. If it stops, see %s.", conf->log_file),
                    "%s is not running", daemon_of(conf));
    return running;
}

/* A folder that the daemon has yet to make will lie on the disk of its nearest ancestor. */
static void check_disk(struct examination *exam, const char *folder, unsigned long *last_disk) {
    CLEANUP(freep) char *path = xasprintf("%s/", folder);
    struct statvfs disk = {0};
    for (char *slash; statvfs(path, &disk) < 0 && (slash = strrchr(path, '/'));)
        slash[slash == path && path[1]] = '\0';
    if (!disk.f_blocks || *last_disk == disk.f_fsid + 1)
        return;
    *last_disk = disk.f_fsid + 1;
    uint64_t free_mib = (uint64_t)disk.f_bavail * disk.f_frsize >> 20;
    if (disk.f_flag & ST_RDONLY)
        doctor_note(exam, "disk", FINDING_FAULT, "Mount it for writing.", "%s is read-only",
                    folder);
    else if (disk.f_files && disk.f_favail < FEW_INODES)
        doctor_note(exam, "disk", FINDING_FAULT, "Remove some files.",
                    "%s has room for only %ju more files", folder, (uintmax_t)disk.f_favail);
    else
        doctor_note(exam, "disk",
                    free_mib < DISK_FULL_MIB  ? FINDING_FAULT
                    : free_mib < DISK_LOW_MIB ? FINDING_WARNING
                                              : FINDING_OK,
                    free_mib < DISK_LOW_MIB ? "Make room: a full disk refuses new jobs." : NULL,
                    "%" PRIu64 " MiB free for %s", free_mib, folder);
}

void doctor_examine(struct examination *exam) {
    const struct conf *conf = exam->conf;
    unsigned long last_disk = 0;
    if (conf->file_client_local) {
        doctor_note(exam, "daemon", FINDING_OK, NULL, "none is needed: file_client is local");
        check_disk(exam, conf->cachedir, &last_disk);
        return;
    }
    CLEANUP(identity_freep) struct identity *identity = check_key(exam);
    bool running = check_daemon(exam);
    check_disk(exam, conf->cachedir, &last_disk);
    check_disk(exam, conf->pki_dir, &last_disk);
    doctor_examine_parents(exam, identity);
    if (conf->kind == CONF_MASTER)
        doctor_examine_master(exam, running);
}
