#include "cpu_accounting.h"

#include <atomic>
#include <dirent.h>
#include <fcntl.h>
#include <map>
#include <mutex>
#include <string>
#include <unistd.h>
#include <utility>

#include "base.h"

namespace
{

struct ProfilerThreads {
	std::mutex lock;
	std::map<pid_t, int64_t> nanos_by_thread; /* at the last reading */
	int64_t total_nanos = 0;
};

/* Never destroyed, as threads use it while the process exits. */
ProfilerThreads &profiler_threads = *new ProfilerThreads;
std::atomic<int64_t> javascript_nanos;

/* The kernel's encoding of a thread's CPU clock. pthread_getcpuclockid() needs a pthread_t. */
clockid_t get_thread_clock(pid_t thread)
{
	constexpr uint32_t PER_THREAD_SCHEDULER_CLOCK = 6;
	return static_cast<clockid_t>(~static_cast<uint32_t>(thread) << 3 |
				      PER_THREAD_SCHEDULER_CLOCK);
}

bool is_profiler_thread(int task_directory, const std::string &thread)
{
	char buffer[32] = {};
	int fd = openat(task_directory, (thread + "/comm").c_str(), O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, buffer, sizeof(buffer));
	close_fd(&fd);
	std::string_view name(buffer, size > 0 ? static_cast<size_t>(size) - 1 : 0);
	return name == PROFILER_THREAD_NAME || name == "v8:ProfEvntProc";
}

} // namespace

void cpu_add_javascript_time(int64_t nanos)
{
	javascript_nanos += nanos;
}

void cpu_find_profiler_threads()
{
	DIR *directory = opendir("/proc/self/task");
	if (!directory)
		return;
	while (const dirent *entry = readdir(directory)) {
		auto thread = static_cast<pid_t>(strtol(entry->d_name, nullptr, 10));
		/* The main thread has the program's name, which may be the same as ours. */
		if (!thread || thread == getpid() ||
		    !is_profiler_thread(dirfd(directory), entry->d_name))
			continue;
		std::scoped_lock guard(profiler_threads.lock);
		profiler_threads.nanos_by_thread.try_emplace(thread, 0);
	}
	closedir(directory);
}

int64_t cpu_get_non_javascript_nanos()
{
	std::scoped_lock guard(profiler_threads.lock);
	auto &threads = profiler_threads.nanos_by_thread;
	for (auto entry = threads.begin(); entry != threads.end();) {
		timespec time = {};
		if (clock_gettime(get_thread_clock(entry->first), &time)) {
			entry = threads.erase(entry);
			continue;
		}
		int64_t nanos = timespec_to_nanos(time);
		profiler_threads.total_nanos += nanos - std::exchange(entry->second, nanos);
		++entry;
	}
	return clock_get_nanos(CLOCK_PROCESS_CPUTIME_ID) - javascript_nanos -
	       profiler_threads.total_nanos;
}
