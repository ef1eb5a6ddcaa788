import java.io.IOException;
import one.profiler.AsyncProfiler;

/**
 * Usage: java Workload ITERATIONS PARSE_STEPS RENDER_STEPS [PROFILER_COMMAND...]. See
 * ../profilers.js.
 */
final class Workload {
  static int parse(int state, int steps) {
    for (int i = 0; i < steps; i++) state = (state ^ state >>> 7) * 31 + 1;
    return state + 1;
  }

  static int render(int state, int steps) {
    for (int i = 0; i < steps; i++) state = (state ^ state >>> 7) * 31 + 1;
    return state + 2;
  }

  static void main(String[] arguments) throws IOException {
    int parseSteps = Integer.parseInt(arguments[1]);
    int renderSteps = Integer.parseInt(arguments[2]);
    int state = 1;
    for (int count = Integer.parseInt(arguments[0]); count > 0; count--)
      state = render(parse(state, parseSteps), renderSteps);
    IO.println(state);
    for (int i = 3; i < arguments.length; i++) AsyncProfiler.getInstance().execute(arguments[i]);
  }
}
