/** Burns CPU until it is killed. The Pyroscope agent is added with -javaagent. */
public final class Sender {
  private static volatile byte[] retained;

  private Sender() {}

  private static void burnCpu() {
    for (long start = System.nanoTime(); System.nanoTime() - start < 10_000_000; ) {
      retained = new byte[1 << 12];
    }
  }

  // By reflection, so that this file compiles without the SDK.
  private static void setLabel(String key, String value) throws ReflectiveOperationException {
    Class<?> labelsClass = Class.forName("io.pyroscope.labels.v2.LabelsSet");
    Object labels =
        labelsClass.getConstructor(String[].class).newInstance((Object) new String[] {key, value});
    Class.forName("io.pyroscope.labels.v2.ScopedContext")
        .getConstructor(labelsClass)
        .newInstance(labels);
  }

  public static void main(String[] arguments)
      throws InterruptedException, ReflectiveOperationException {
    setLabel("route", "/cart");
    while (true) {
      burnCpu();
      Thread.sleep(5);
    }
  }
}
