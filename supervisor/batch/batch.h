/* A private pipeline that reads files, and writes each group of them as one profile. */
#pragma once

#include "supervisor/batch/plan.h"

/* Logs errors and the summary, and returns the exit status. A signal ends the process. */
int batch_run(const struct batch_plan *plan);
