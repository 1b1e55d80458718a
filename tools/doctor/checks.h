/*
 * What `cumemtrace doctor` looks at. Each check runs in a process of its own, since a driver may
 * hang or crash, so it may load what it likes, change the environment and release nothing.
 */
#ifndef CMT_DOCTOR_CHECKS_H
#define CMT_DOCTOR_CHECKS_H

#include "lib/base/arena.h"

enum cmt_health {
    CMT_HEALTH_OK,
    CMT_HEALTH_LIMITED, /* tracing works, and will miss something */
    CMT_HEALTH_BROKEN,
};

struct cmt_diagnosis {
    const char *subject;
    enum cmt_health health;
    char text[1024];
    const char *remedy; /* static text, or NULL */
};

struct cmt_examination {
    struct cmt_diagnosis diagnoses[8];
    size_t count;
    const char *subject; /* of the diagnoses that are added next */
    struct cmt_arena arena;
};

void cmt_doctor_find(struct cmt_examination *examination, enum cmt_health health,
                     const char *remedy, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

void cmt_doctor_tracer(struct cmt_examination *examination);
void cmt_doctor_unwinder(struct cmt_examination *examination);
void cmt_doctor_directory(struct cmt_examination *examination);
void cmt_doctor_settings(struct cmt_examination *examination);
void cmt_doctor_driver(struct cmt_examination *examination);
void cmt_doctor_nvml(struct cmt_examination *examination);
void cmt_doctor_python(struct cmt_examination *examination); /* and its PyTorch */

#endif
