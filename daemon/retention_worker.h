/* The process that runs sweeps, so that the event loop never waits for a disk. */
#pragma once

#include "daemon/config.h"
#include "storage/data_directories.h"
#include "storage/sweep.h"

struct retention_worker_setup {
	const struct config *config;
	const struct data_directories *directories;
	string_vector extensions;      /* of the files that a store can hold */
	string_vector destination_ids; /* by output; nullptr for one that is not a spool */
};

enum sweep_type {
	SWEEP_TENANT,
	SWEEP_SPOOLS,		/* every spool; those of removed destinations expire */
	SWEEP_ORPHANED_TENANTS, /* measures the directories that belong to no tenant */
};

struct sweep_request {
	enum sweep_type type;
	char tenant[TENANT_NAME_SIZE]; /* for SWEEP_TENANT, as is `limits` */
	struct sweep_limits limits;
};

/* A request gets any number of the first three types, and then one SWEEP_REPORT_DONE. */
struct sweep_report {
	enum sweep_report_type {
		SWEEP_REPORT_SPOOL, /* one tenant's part of one spool */
		SWEEP_REPORT_ORPHANED_SPOOL,
		SWEEP_REPORT_ORPHANED_TENANT,
		SWEEP_REPORT_DONE,
	} type;
	int error_code;
	char name[TENANT_NAME_SIZE]; /* a tenant, or an orphaned spool's destination id */
	uint32_t output;	     /* for SWEEP_REPORT_SPOOL */
	struct sweep_result result;
};

/* `setup` is a struct retention_worker_setup. */
int retention_worker_main(int control, void *setup);
