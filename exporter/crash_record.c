#include "exporter/crash_record.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

struct crash_record *crash_record_new()
{
	void *record = mmap(nullptr, sizeof(struct crash_record), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return record == MAP_FAILED ? nullptr : record;
}

void crash_record_free(struct crash_record *record)
{
	if (record)
		munmap(record, sizeof(*record));
}

void crash_record_count_exit(struct crash_record *record)
{
	if (!*record->current)
		return;
	if (strcmp(record->current, record->suspect) != 0)
		record->crash_count = 0;
	record->crash_count++;
	memcpy(record->suspect, record->current, sizeof(record->suspect));
	*record->current = '\0';
}

bool crash_record_begin(struct crash_record *record, const char *name)
{
	if (record->crash_count >= MAX_EXPORTER_CRASHES && strcmp(name, record->suspect) == 0)
		return false;
	snprintf(record->current, sizeof(record->current), "%s", name);
	return true;
}

void crash_record_end(struct crash_record *record)
{
	if (strcmp(record->current, record->suspect) == 0)
		record->crash_count = 0;
	*record->current = '\0';
}
