#include "tick_recorder.h"

#include <pthread.h>
#include <utility>

#include "cpu_accounting.h"
#include "sigprof.h"
#include "warning.h"

/* Unlike a thread_local in a loaded library, a key never allocates when a handler reads it. */
static pthread_key_t get_recorder_key()
{
	static const pthread_key_t key = [] {
		pthread_key_t created = 0;
		pthread_key_create(&created, nullptr);
		return created;
	}();
	return key;
}

TickRecorder::TickRecorder(v8::Isolate *isolate) : frames(isolate)
{
	pthread_setspecific(get_recorder_key(), this);
}

TickRecorder::~TickRecorder()
{
	pthread_setspecific(get_recorder_key(), nullptr);
}

bool TickRecorder::has_logs() const
{
	return logs[0] || logs[1];
}

void TickRecorder::record_sample(void (*sample_stack)(void *), void *argument)
{
	int64_t start_micros = clock_get_nanos(CLOCK_MONOTONIC) / MICROSECOND;
	sample_stack(argument);
	auto *recorder = static_cast<TickRecorder *>(pthread_getspecific(get_recorder_key()));
	if (!recorder || !recorder->has_logs())
		return;

	/* V8 adds one microsecond to the clock. */
	int64_t end_micros = clock_get_nanos(CLOCK_MONOTONIC) / MICROSECOND + 1;
	int64_t cpu_nanos = clock_get_nanos(CLOCK_THREAD_CPUTIME_ID);
	Tick tick = { start_micros, end_micros,
		      cpu_nanos - std::exchange(recorder->previous_cpu_nanos, cpu_nanos),
		      recorder->frames.capture_frame() };
	cpu_add_javascript_time(tick.cpu_nanos);
	for (TickLog *log : recorder->logs) {
		if (log)
			log->append(tick);
	}
}

void TickRecorder::add_log(TickLog *log)
{
	if (!has_logs())
		previous_cpu_nanos = clock_get_nanos(CLOCK_THREAD_CPUTIME_ID);
	logs[logs[0] ? 1 : 0] = log;
	sigprof_wrap_v8_handler(record_sample);
}

void TickRecorder::remove_log(TickLog *log)
{
	std::scoped_lock guard(removal_lock);
	for (std::atomic<TickLog *> &slot : logs) {
		if (slot == log)
			slot = nullptr;
	}
}

void TickRecorder::drain_logs()
{
	std::scoped_lock guard(removal_lock);
	for (TickLog *log : logs) {
		if (log)
			log->drain();
	}
}

void TickRecorder::resolve_labels()
{
	SigprofBlocker blocker;
	LabelSets labels = frames.take_labels();
	if (labels.truncated_count)
		warn_once(
			Warning::LABELS_TRUNCATED,
			"labels were truncated: a sample may have %zu, with keys and values of %zu bytes",
			MAX_SAMPLED_LABELS, MAX_LABEL_BYTES);
	if (logs[0] && logs[1])
		logs[1].load()->assign_labels(labels);
	if (TickLog *log = logs[0] ? logs[0] : logs[1])
		log->assign_labels(std::move(labels));
}

TickBatch TickRecorder::take_batch(TickLog &log)
{
	SigprofBlocker blocker;
	resolve_labels();
	return log.take_batch();
}
