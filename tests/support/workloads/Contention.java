import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Recording;

/**
 * Usage: java Contention MILLISECONDS [rotate]. Two threads compute, allocate, contend for a
 * monitor and park. With "rotate", the JDK's recorder starts new chunks halfway.
 */
final class Contention {
  static volatile Object sink;

  static synchronized void allocate() {
    for (int i = 0; i < 1000; i++) sink = new int[250];
    LockSupport.parkNanos(1_000_000);
  }

  static void compute(long milliseconds) {
    for (long end = System.nanoTime() + milliseconds * 1_000_000; System.nanoTime() < end; ) {
      int state = 1;
      for (int i = 0; i < 500_000; i++) state = (state ^ state >>> 7) * 31 + 1;
      sink = state;
      allocate();
    }
  }

  static void main(String[] arguments) throws InterruptedException {
    long milliseconds = Long.parseLong(arguments[0]);
    Thread worker = Thread.ofPlatform().name("w\u00f6rker").start(() -> compute(milliseconds));
    compute(milliseconds / 2);
    if (arguments.length > 1) {
      try (Recording recording = new Recording()) {
        recording.start();
      }
    }
    compute(milliseconds / 2);
    worker.join();
  }
}
