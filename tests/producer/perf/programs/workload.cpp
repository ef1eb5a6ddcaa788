// Usage: workload ITERATIONS PARSE_STEPS RENDER_STEPS
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>

// NOLINTBEGIN(misc-use-internal-linkage): the tests expect these qualified names
namespace app
{

[[gnu::always_inline]] inline uint32_t mix(uint32_t state)
{
	return (state ^ state >> 7) * 31 + 1;
}

template <typename State> struct Document {
	State state = 1;

	[[gnu::noinline]] void parse(long steps)
	{
		while (steps--)
			state = mix(state);
		state += 1;
	}

	[[gnu::noinline]] void render(long steps)
	{
		while (steps--)
			state = mix(state);
		state += 2;
	}
};

} // namespace app
// NOLINTEND(misc-use-internal-linkage)

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	app::Document<uint32_t> document;
	std::thread([&] {
		for (long count = std::strtol(argv[1], nullptr, 10); count--;) {
			document.parse(std::strtol(argv[2], nullptr, 10));
			document.render(std::strtol(argv[3], nullptr, 10));
		}
	}).join();
	std::printf("%u\n", document.state);
}
