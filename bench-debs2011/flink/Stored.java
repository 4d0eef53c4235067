import java.util.HashMap;
import java.util.Map;

/** A typed input in columns, so that holding it costs the garbage collector nothing. */
public final class Stored {
    final long[] times;
    final String[] names;
    final long[] numbers;
    final long[] amounts;
    final boolean[] flags;
    int length;
    private final Map<String, String> known = new HashMap<>();

    Stored(int capacity) {
        times = new long[capacity];
        names = new String[capacity];
        numbers = new long[capacity];
        amounts = new long[capacity];
        flags = new boolean[capacity];
    }

    void add(long time, String name, long number, long amount, boolean flag) {
        times[length] = time;
        names[length] = name == null ? null : known.computeIfAbsent(name, same -> same);
        numbers[length] = number;
        amounts[length] = amount;
        flags[length++] = flag;
    }
}
