#include "inline_maps.h"

#include <cstring>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

#include "warning.h"

extern "C" {
#include "script_path.h"
}

static thread_local InlineMaps *current_inline_maps;

InlineMaps::InlineMaps(std::function<void()> callback)
    : request_interrupt(std::move(callback)), fd(map_archive_create())
{
	current_inline_maps = this;
	v8::Isolate::GetCurrent()->SetJitCodeEventHandler(v8::kJitCodeEventDefault,
							  handle_code_event);
}

InlineMaps::~InlineMaps()
{
	v8::Isolate::GetCurrent()->SetJitCodeEventHandler(v8::kJitCodeEventDefault, nullptr);
	current_inline_maps = nullptr;
	close_fd(&fd);
}

int InlineMaps::get_fd() const
{
	return std::max(fd, 0);
}

/* Other events, and those of WebAssembly, may come from any thread. */
void InlineMaps::handle_code_event(const v8::JitCodeEvent *event)
{
	if (event->type == v8::JitCodeEvent::CODE_ADDED && !event->script.IsEmpty() &&
	    current_inline_maps)
		current_inline_maps->add_script(event->script);
}

/* Returns the last `max_size` bytes of the script's file, or "" if it is not a regular file. */
static std::string read_script_tail(const std::string &name, size_t max_size)
{
	std::string tail;
	char *path = create_script_path(name.c_str());
	struct stat status = {};
	bool is_regular = path && !stat(path, &status) && S_ISREG(status.st_mode);
	int file = is_regular ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	size_t size = file < 0 ? 0 : std::min(static_cast<size_t>(status.st_size), max_size);
	tail.resize_and_overwrite(size, [&](char *data, size_t) {
		return std::max<ssize_t>(
			pread(file, data, size, status.st_size - static_cast<off_t>(size)), 0);
	});
	close_fd(&file);
	free(path);
	return tail;
}

/* Returns what to archive for a script, or "" if its map is left to the normalizer's roots. */
static std::string create_archive_entry(const std::string &name, std::string url)
{
	constexpr size_t MAX_SOURCE_SIZE = MIB, COMPARED_SIZE = 256;
	if (!url.starts_with("data:"))
		return {};
	std::string source = read_script_tail(name, MAX_SOURCE_SIZE);
	if (source.contains(
		    std::string_view(url).substr(url.size() - std::min(url.size(), COMPARED_SIZE))))
		return {};
	/* The file is the original source. Names come from it if the map has no `sourcesContent`.
	 */
	if (source.size() < MAX_SOURCE_SIZE)
		url.append("\n").append(source);
	return url;
}

/* Test runners compile a module again for each test file, so equal maps are stored once. */
std::optional<stackpipe_script_map> InlineMaps::append_entry(const std::string &entry)
{
	uint64_t hash = std::hash<std::string>()(entry);
	if (auto known = maps_by_hash.find(hash); known != maps_by_hash.end())
		return known->second;

	bool fits = entry.size() <= MAP_ARCHIVE_SIZE - archive_size;
	if (!fits || pwrite(fd, entry.data(), entry.size(), static_cast<off_t>(archive_size)) !=
			     static_cast<ssize_t>(entry.size())) {
		warn_once(Warning::MAP_NOT_STORED, "cannot keep a source map of %zu bytes: %s",
			  entry.size(),
			  fits ? strerror(fd < 0 ? -fd : errno) : "a thread's maps exceed 256 MiB");
		return std::nullopt;
	}
	stackpipe_script_map map = { .offset = archive_size, .size = entry.size(), .hash = hash };
	archive_size += entry.size();
	return maps_by_hash[hash] = map;
}

/* V8 is in the middle of compiling, where reading a string, which may allocate, is not safe. */
void InlineMaps::add_script(v8::Local<v8::UnboundScript> script)
{
	v8::Isolate *isolate = v8::Isolate::GetCurrent();
	v8::HandleScope scope(isolate);
	int id = script->GetId();
	if (std::exchange(previous_script_id, id) == id || seen_scripts.contains(id))
		return;
	Value url = script->GetSourceMappingURL();
	if (url.IsEmpty() || !url->IsString())
		return;
	seen_scripts.insert(id);
	pending_scripts.push_back({ id, { isolate, script->GetScriptName() }, { isolate, url } });
	if (pending_scripts.size() == 1)
		request_interrupt();
}

void InlineMaps::archive_pending_maps()
{
	v8::Isolate *isolate = v8::Isolate::GetCurrent();
	for (const PendingScript &script : std::exchange(pending_scripts, {})) {
		v8::HandleScope scope(isolate);
		std::string entry = create_archive_entry(read_string(script.name.Get(isolate)),
							 read_string(script.url.Get(isolate)));
		if (entry.empty())
			continue;
		if (std::optional<stackpipe_script_map> map = append_entry(entry)) {
			std::scoped_lock guard(lock);
			maps_by_script[script.id] = *map;
		}
	}
}

std::optional<stackpipe_script_map> InlineMaps::find_map(int script_id) const
{
	std::scoped_lock guard(lock);
	auto entry = maps_by_script.find(script_id);
	return entry == maps_by_script.end() ? std::nullopt : std::optional(entry->second);
}

ScriptWriter::ScriptWriter(stackpipe_writer *own_writer, const InlineMaps &own_maps)
    : writer(own_writer), maps(own_maps)
{
}

uint32_t ScriptWriter::write_script(int script_id, const char *name)
{
	if (std::exchange(previous_script_id, script_id) != script_id) {
		auto [entry, is_new] = name_ids.try_emplace(script_id);
		/* Scripts may share a name but not a map, so each with a map gets its own string.
		 */
		if (auto map = is_new ? maps.find_map(script_id) : std::nullopt) {
			map->script = entry->second =
				stackpipe_add_string(writer, name, strlen(name));
			stackpipe_add_script_maps(writer, &*map, 1);
		}
		previous_name_id = entry->second;
	}
	return previous_name_id ? previous_name_id : stackpipe_add_static_string(writer, name);
}
