/*
 * Collects the source maps that exist only in this process. Tools such as tsx, ts-node and
 * Jest append each as a data: URL to the code that they give V8, which reports it with the code.
 */
#pragma once

#include <functional>
#include <mutex>
#include <stackpipe/writer.h>
#include <unordered_map>
#include <unordered_set>

#include "v8_values.h"

/* Belongs to the isolate's thread, but any thread may call get_fd() and find_map(). */
class InlineMaps
{
public:
	/* `request_interrupt` must lead to a call of archive_pending_maps(). */
	explicit InlineMaps(std::function<void()> request_interrupt);
	~InlineMaps();

	/* Also call it before writing a profile. */
	void archive_pending_maps();

	/* The archive, or 0 if there is none, as the C library's options take it. */
	int get_fd() const;

	/* The result's `script` is not set. */
	std::optional<stackpipe_script_map> find_map(int script_id) const;

private:
	struct PendingScript {
		int id;
		v8::Global<v8::Value> name, url;
	};

	static void handle_code_event(const v8::JitCodeEvent *event);
	void add_script(v8::Local<v8::UnboundScript> script);
	std::optional<stackpipe_script_map> append_entry(const std::string &entry);

	const std::function<void()> request_interrupt;
	int fd;
	uint64_t archive_size = 0;
	int previous_script_id = 0;
	std::unordered_set<int> seen_scripts; /* of those that name a map */
	std::vector<PendingScript> pending_scripts;
	std::unordered_map<uint64_t, stackpipe_script_map> maps_by_hash;

	mutable std::mutex lock;
	std::unordered_map<int, stackpipe_script_map> maps_by_script;
};

/* Writes the names of one time profile's scripts, and the map of each that has one. */
class ScriptWriter
{
public:
	ScriptWriter(stackpipe_writer *writer, const InlineMaps &maps);

	/* Returns the string id of `name`, which must keep its address until the commit. */
	uint32_t write_script(int script_id, const char *name);

private:
	stackpipe_writer *writer;
	const InlineMaps &maps;
	std::unordered_map<int, uint32_t> name_ids; /* 0 if the script has no map */
	int previous_script_id = 0;
	uint32_t previous_name_id = 0;
};
