/* The functions that the sampling add-on exports. lib/native.d.ts describes each. */
#include <node_buffer.h>

#include "js_tables.h"
#include "sigprof.h"
#include "thread_state.h"
#include "warning.h"

namespace
{

using Call = const v8::FunctionCallbackInfo<v8::Value> &;

constexpr size_t MAX_CLIENTS = 256;

ThreadState &get_state()
{
	return *ThreadState::get_current();
}

void throw_errno(Call call, int err, const char *function)
{
	call.GetIsolate()->ThrowException(node::ErrnoException(call.GetIsolate(), -err, function));
}

void return_profile_bytes(Call call, const auto &profile)
{
	stackpipe_writer *writer = stackpipe_writer_new();
	stackpipe_info info = profile.write(writer);
	int err = stackpipe_commit(writer, &info);
	size_t size = 0;
	const auto *bytes = static_cast<const char *>(stackpipe_writer_bytes(writer, &size));
	v8::Local<v8::Object> buffer;
	if (err)
		throw_errno(call, err, "stackpipe_commit");
	else if (node::Buffer::Copy(call.GetIsolate(), bytes, size).ToLocal(&buffer))
		call.GetReturnValue().Set(buffer);
	stackpipe_writer_free(writer);
}

ClientConfig read_client_config(Value config)
{
	auto read = [config](const char *name) { return read_string(get_property(config, name)); };
	return { read("socket"), read("service"), read("serviceVariable"),
		 read("attributesVariable") };
}

TimeOptions read_time_options(Value options)
{
	return { static_cast<int>(read_integer(get_property(options, "intervalMicros"))),
		 get_property(options, "isMainThread")->IsTrue(),
		 get_property(options, "lines")->IsTrue() };
}

void parse_duration_nanos(Call call)
{
	int64_t nanos = 0;
	if (parse_duration(read_string(call[0]).c_str(), &nanos))
		call.GetReturnValue().Set(static_cast<double>(nanos));
}

void set_label_storage(Call call)
{
	if (!get_state().recorder.frames.set_label_storage(call[0]))
		warn_once(
			Warning::LABELS_UNAVAILABLE,
			"samples have no labels, because Node runs with --no-async-context-frame");
}

void start_continuous(Call call)
{
	get_state().start_continuous({
		.client = read_client_config(get_property(call[0], "client")),
		.common_labels = read_labels(get_property(call[0], "labels")),
		.time = read_time_options(get_property(call[0], "time")),
		.first_period_nanos = read_integer(get_property(call[0], "firstPeriodNanos")),
		.period_nanos = read_integer(get_property(call[0], "periodNanos")),
	});
}

/*
 * The hook runs after the program's `exit` listeners. Adding it earlier would stop profiling too
 * soon, as Node also runs such hooks when a process signals itself.
 */
void stop_at_exit(Call)
{
	auto stop = [](void *) {
		if (ThreadState *state = ThreadState::get_current())
			state->stop_continuous();
	};
	node::AtExit(node::GetCurrentEnvironment(get_current_context()), stop, nullptr);
}

void add_signal_flush(Call call)
{
	static constexpr std::pair<std::string_view, int> signals[] = { { "SIGINT", SIGINT },
									{ "SIGTERM", SIGTERM },
									{ "SIGHUP", SIGHUP } };
	for (auto [name, signal_number] : signals) {
		if (name == read_string(call[0]))
			flush_before_signal(signal_number);
	}
}

void prepare_for_exec(Call)
{
	request_process_flush();
	get_state().handle_requests();
	wait_for_process_flush();
	if (get_state().continuous || get_state().manual)
		sigprof_ignore();
}

void start_time(Call call)
{
	call.GetReturnValue().Set(!get_state().manual);
	if (!get_state().manual)
		get_state().start_manual(read_time_options(call[0]));
}

void stop_time(Call call)
{
	std::optional<ManualProfiler> &manual = get_state().manual;
	if (!manual)
		return;
	bool restarts = call[0]->IsTrue();
	return_profile_bytes(call, restarts ? manual->sampler.rotate() : manual->sampler.stop());
	if (!restarts)
		manual.reset();
}

void start_heap(Call call)
{
	std::optional<HeapSampler> &sampler = get_state().heap_sampler;
	HeapMode mode =
		read_string(call[0]) == "allocated" ? HeapMode::ALLOCATED : HeapMode::IN_USE;
	if (!sampler && !sampler.emplace(get_state().get_inline_maps(), mode, read_integer(call[1]))
				 .is_running())
		sampler.reset();
	call.GetReturnValue().Set(sampler && sampler->mode == mode);
}

void stop_heap(Call)
{
	ThreadState &state = get_state();
	if (!state.continuous || !state.continuous->heap_sampler)
		state.heap_sampler.reset();
}

void take_heap_profile(Call call)
{
	std::optional<HeapSampler> &sampler = get_state().heap_sampler;
	RawProfile profile;
	if (!sampler || sampler->mode != HeapMode::IN_USE)
		return;
	get_state().run_in_context([&] { profile = sampler->take_profile(); });
	return_profile_bytes(call, profile);
}

void join_tables(Call call)
{
	return_profile_bytes(call, read_input_tables(call[0]));
}

void split_tables(Call call)
{
	Value tables = create_output_tables(
		{ node::Buffer::Data(call[0]), node::Buffer::Length(call[0]) });
	if (tables.IsEmpty())
		throw_errno(call, -ENOMEM, "part_read");
	else
		call.GetReturnValue().Set(tables);
}

void send_tables(Call call)
{
	ClientConfig config = read_client_config(call[1]);
	std::list<DaemonClient> &clients = get_state().clients;
	clients.remove_if([&config](DaemonClient &client) {
		return client.config != config && client.flush(0);
	});
	auto client = std::ranges::find(clients, config, &DaemonClient::config);
	if (client == clients.end() && clients.size() < MAX_CLIENTS)
		client = clients.emplace(clients.end(), config, Labels());
	call.GetReturnValue().Set(client != clients.end() &&
				  client->deliver(read_input_tables(call[0])));
}

constexpr std::pair<const char *, v8::FunctionCallback> EXPORTED_FUNCTIONS[] = {
	{ "parseDurationNanos", parse_duration_nanos },
	{ "setLabelStorage", set_label_storage },
	{ "startContinuous", start_continuous },
	{ "flushAtHeapLimit",
	  [](Call call) { get_state().flush_at_heap_limit(call[0]->IsTrue()); } },
	{ "stopAtExit", stop_at_exit },
	{ "flushBeforeSignal", add_signal_flush },
	{ "prepareForExec", prepare_for_exec },
	{ "resumeAfterFailedExec", [](Call) { sigprof_restore(); } },
	{ "startTime", start_time },
	{ "stopTime", stop_time },
	{ "startHeap", start_heap },
	{ "stopHeap", stop_heap },
	{ "takeHeapProfile", take_heap_profile },
	{ "getSourceMapFd",
	  [](Call call) { call.GetReturnValue().Set(get_state().get_inline_maps().get_fd()); } },
	{ "getLayout", [](Call call) { call.GetReturnValue().Set(create_layout_object()); } },
	{ "joinTables", join_tables },
	{ "splitTables", split_tables },
	{ "sendTables", send_tables },
};

} // namespace

NODE_MODULE_INIT()
{
	(void)module;
	ThreadState::initialize();
	for (auto [name, callback] : EXPORTED_FUNCTIONS) {
		v8::Local<v8::Function> function;
		if (v8::Function::New(context, callback).ToLocal(&function))
			set_property(exports, name, function);
	}
}
