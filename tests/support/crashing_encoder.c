/* A plug-in that crashes on the profile marked 13, and hangs on the one marked 14. */
#include <signal.h>
#include <stackpipe/encoder.h>
#include <unistd.h>

static int encode(const struct stackpipe_profile *profile, struct stackpipe_output *output)
{
	const char *name = stackpipe_string(profile, profile->functions[1].name);
	if (strcmp(name, "mark-13") == 0)
		raise(SIGABRT);
	while (strcmp(name, "mark-14") == 0)
		pause();
	return stackpipe_write(output, name, strlen(name));
}

const struct stackpipe_encoder stackpipe_encoder = { STACKPIPE_ENCODER_ABI, "crashing", ".crashing",
						     encode };
